"""One label for each group of people."""
