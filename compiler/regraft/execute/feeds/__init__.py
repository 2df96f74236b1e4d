"""Data for a model's inputs: read from files, or generated."""
