# @package _global_
clip: {size: 64}
train: {epochs: 4, lr: 0.001}
