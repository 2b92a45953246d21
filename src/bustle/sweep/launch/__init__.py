"""Doing pieces of work here one after another, or at once through one of Hydra's launchers."""
