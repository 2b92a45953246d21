"""What a user's sheet means: which column is what, and how its times count."""
