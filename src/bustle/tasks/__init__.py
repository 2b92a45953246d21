"""What is learned from a dataset. Each task supplies `fit` and `score`."""
