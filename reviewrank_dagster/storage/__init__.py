"""The data directory: paths, atomic writes, releases and stored models."""
