"""A seeded crowd simulator, seen from above, with Crowd-11's eleven behaviours."""
