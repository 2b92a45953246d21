"""One label a clip."""
