"""Run folders, and the sweeps that fill them."""
