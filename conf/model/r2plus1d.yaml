# @package _global_
# torchvision's R(2+1)D-18.
model:
  _target_: bustle.models.torchvision_video.r2plus1d
  blocks: [2, 2, 2, 2]
kinetics:
  url: https://download.pytorch.org/models/r2plus1d_18-91a641e6.pth
  sha256: '91a641e6'
clip:
  size: 128
  aspect: 1.34
  crop: 112
  fps: 15
  frames: 16
  mean: [0.43216, 0.394666, 0.37645]
  std: [0.22803, 0.22145, 0.216989]
train:
  epochs: 30
  lr: 0.0003
  weight_decay: 0.05
  warmup: 0.1
  layer_decay: ${bustle.if:${pretrained},0.9,1.0}
optimizer: {default: adamw}
