"""The tasks, one folder each, behind `base.Task`."""
