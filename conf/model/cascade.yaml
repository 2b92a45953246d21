# @package _global_
defaults:
  - override /task: anomaly

model:
  _target_: bustle.models.cascade.Cascade
  backbone: alexnet # Or any timm model.
  input: flow # What the backbone sees. Or frames: the means of three pairs of them, which also show how things look.
  layer: 2 # AlexNet's convolution, or a timm model's stage, from 1.
  border: 2 # The outer rows of regions that are not scored.
  hidden: 500
  beta: 0.95 # The three thresholds, as the shares of normal regions that lie under them.
  alpha: 0.9999
  phi: 0.9999
train: {epochs: 5, batch: 256, lr: 0.001, weight_decay: 0.0, warmup: 0.0} # Of the auto-encoder.
optimizer: {default: adam}
scheduler: {default: constant}
