"""One adapter for each way a dataset lies on disk."""
