"""Finding people, following them, and gathering them into groups. Boxes are in pixels."""
