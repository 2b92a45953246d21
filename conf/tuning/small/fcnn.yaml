# @package _global_
model: {width: 0.125, dense: [32, 16], pools: [4, null]}
clip: {size: 128}
train: {epochs: 8, lr: 0.003}
