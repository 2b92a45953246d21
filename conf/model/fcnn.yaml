# @package _global_
defaults:
  - override /task: anomaly

model:
  _target_: bustle.models.fcnn.FCNN
  width: 1.0
  dense: [128, 64]
  dropout: 0.25
  pools: [8, null] # Their sides. null takes the whole map, so that an offence is learned once for all places.
anomaly: {supervised: true, fps: 60.0, frames: 200000}
clip: {size: 256, frames: 1, crop: "${clip.size}", augment: false} # The side of the motion-vector image.
train: {epochs: 10, batch: 32, lr: 0.001, weight_decay: 0.0, warmup: 0.0}
optimizer: {default: adam}
scheduler: {default: constant}
