"""Readers of data files. Libraries parse the bytes, and this package infers the layout."""
