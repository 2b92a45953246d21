# @package _global_
# Any video classifier that transformers knows, with the settings and the weights that are published under its name.
model:
  _target_: bustle.models.transformers_video.VideoClassifier
  name: null # On Hugging Face's hub, or a folder.
  config: ${bustle.published:${model.name},config}
kinetics: ${model.name}
pretrained: ${model.name} # null starts from random weights.
clip:
  size: ${bustle.published:${model.name},size}
  aspect: ${bustle.published:${model.name},aspect}
  crop: ${bustle.published:${model.name},crop}
  frames: ${bustle.published:${model.name},frames}
  mean: ${bustle.published:${model.name},mean}
  std: ${bustle.published:${model.name},std}
  fps: null
  segments: true # A config does not say how far apart its frames were.
train:
  epochs: 30
  lr: 0.0003
  weight_decay: 0.05
  warmup: 0.1
  layer_decay: ${bustle.if:${pretrained},0.75,1.0}
optimizer: {default: adamw}
