"""Which footage trains and which tests, with no scene on both sides."""
