# @package _global_
# The same batch in every epoch. A sound model and loss learn it by heart.
debug: overfit
train: {epochs: 50}
trainer: {overfit_batches: 1}
wandb: {mode: disabled}
