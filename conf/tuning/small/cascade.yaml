# @package _global_
model: {backbone: resnet18.a1_in1k, hidden: 200}
train: {epochs: 2}
