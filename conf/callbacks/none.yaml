# None but those that every training has. See docs/training.md.
{}
