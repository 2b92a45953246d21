# @package _global_
# Where the time of an epoch goes.
debug: profiler
train: {epochs: 1}
trainer: {profiler: simple}
wandb: {mode: disabled}
