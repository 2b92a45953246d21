"""Seeded simulators: crowds from above with Crowd-11's eleven behaviours, and a street with fights."""
