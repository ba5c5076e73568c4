"""Stored runs to DataFrames: selection, aggregation and statistics."""
