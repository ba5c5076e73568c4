"""Figures, each one column wide."""
