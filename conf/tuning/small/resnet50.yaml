# @package _global_
model: {width: 0.125, blocks: [1, 1, 1, 1]}
clip: {size: 64}
train: {epochs: 4}
