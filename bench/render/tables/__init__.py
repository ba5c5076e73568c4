"""Cells and rankings as tables."""
