# @package _global_
# torchvision's S3D.
model:
  _target_: bustle.models.torchvision_video.s3d
  layers: 16
  dropout: 0.2
kinetics:
  url: https://download.pytorch.org/models/s3d-d76dad2f.pth
  sha256: 'd76dad2f'
clip:
  size: 256
  crop: 224
  fps: 15
  frames: 64
  mean: [0.43216, 0.394666, 0.37645]
  std: [0.22803, 0.22145, 0.216989]
train:
  epochs: 30
  lr: 0.0003
  weight_decay: 0.05
  warmup: 0.1
  layer_decay: ${bustle.if:${pretrained},0.9,1.0}
optimizer: {default: adamw}
