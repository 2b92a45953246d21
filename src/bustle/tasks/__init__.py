"""What is learned from a dataset. A task's blueprint says what its network is given; the training is shared."""
