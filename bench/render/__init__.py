"""DataFrames to tables and figures."""
