"""Executing runs and storing them."""
