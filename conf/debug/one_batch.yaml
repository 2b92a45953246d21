# @package _global_
# One batch of training and of validation, and then all that follows a training.
debug: one_batch
train: {epochs: 1}
trainer: {fast_dev_run: true}
wandb: {mode: disabled}
