# @package _global_
# torchvision's MViTv2-S.
model:
  _target_: bustle.models.torchvision_video.mvit
  width: 96
  blocks: [1, 2, 11, 2]
  dropout: 0.5
  drop_path: 0.2
kinetics:
  url: https://download.pytorch.org/models/mvit_v2_s-ae3be167.pth
  sha256: 'ae3be167'
clip:
  size: 256
  aspect: null
  crop: 224
  fps: 7.5
  frames: 16
  mean: 0.45
  std: 0.225
train:
  epochs: 30
  lr: 0.0003
  weight_decay: 0.05
  warmup: 0.1
  layer_decay: ${bustle.if:${pretrained},0.75,1.0}
optimizer: {default: adamw}
