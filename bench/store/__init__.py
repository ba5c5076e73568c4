"""Stored runs: parquet rows and curves, and HDF5 arrays."""
