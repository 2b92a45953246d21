# @package _global_
model: {width: 0.125, dense: [32, 16]}
clip: {size: 64}
train: {epochs: 4}
