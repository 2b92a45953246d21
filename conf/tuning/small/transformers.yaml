# @package _global_
# The network and its clips are the published ones, so only the schedule shrinks.
train: {epochs: 2}
