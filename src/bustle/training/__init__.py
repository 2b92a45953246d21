"""Training with Lightning: the module, its callbacks, checkpoints, DDP and the hardware."""
