"""A score for each frame, and a map of where it comes from."""
