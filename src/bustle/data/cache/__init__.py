"""The cache: each stage's entries are computed once, and named by their source and settings."""
