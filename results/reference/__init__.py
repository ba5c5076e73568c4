"""The reference runs: a store that installs with the package."""
