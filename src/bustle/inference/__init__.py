"""Running a finished model on new footage."""
