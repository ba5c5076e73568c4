"""Finding, loading and fingerprinting methods and outside programs."""
