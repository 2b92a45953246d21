# @package _global_
# torchvision's Video Swin-T.
model:
  _target_: bustle.models.torchvision_video.swin3d
  width: 96
  blocks: [2, 2, 6, 2]
  window: [8, 7, 7]
  drop_path: 0.1
kinetics:
  url: https://download.pytorch.org/models/swin3d_t-7615ae03.pth
  sha256: '7615ae03'
clip:
  size: 256
  aspect: null
  crop: 224
  fps: 15
  frames: 32
  mean: [0.485, 0.456, 0.406]
  std: [0.229, 0.224, 0.225]
train:
  epochs: 30
  lr: 0.0003
  weight_decay: 0.05
  warmup: 0.1
  layer_decay: ${bustle.if:${pretrained},0.75,1.0}
optimizer: {default: adamw}
