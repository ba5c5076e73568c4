"""Cells and rankings to tables and figures."""
