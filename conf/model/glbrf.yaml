# @package _global_
# GLBRF with its backbone frozen, which trains in a minute. It is the same at every scale.
defaults:
  - override /task: group
  - override /loss: bce

encoder:
  _target_: bustle.models.glbrf.MiddleFrame
  backbone: mobilenetv2_100.ra_in1k
model:
  _target_: bustle.models.glbrf.DenseHead
  dropout: 0.5
clip: {size: 160, frames: 1, crop: "${clip.size}", augment: false}
train: {epochs: 30, batch: 32, lr: 0.0001, weight_decay: 0.0, warmup: 0.0}
optimizer: {default: adam}
scheduler: {default: constant}
