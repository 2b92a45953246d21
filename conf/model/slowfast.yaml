# @package _global_
# pytorchvideo's SlowFast R50 8×8.
model:
  _target_: bustle.models.slowfast.SlowFast
  width: 1.0
  depth: 50
  dropout: 0.5
kinetics:
  url: https://dl.fbaipublicfiles.com/pytorchvideo/model_zoo/kinetics/SLOWFAST_8x8_R50.pyth
  sha256: '454f39e1c1f985df2bee2aa27887ed53ff56e74ed8b8cca11203a1a1264d7cc2'
clip:
  size: 256
  aspect: null
  crop: 224
  fps: 15
  frames: 32
  mean: 0.45
  std: 0.225
train:
  epochs: 30
  lr: 0.0003
  weight_decay: 0.05
  warmup: 0.1
  layer_decay: ${bustle.if:${pretrained},0.9,1.0}
optimizer: {default: adamw}
