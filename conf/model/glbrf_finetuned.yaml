# @package _global_
# GLBRF as published: the backbone is trained with the head. model=glbrf freezes it, which is far quicker.
defaults:
  - override /task: group
  - override /loss: mean_bce

model:
  _target_: bustle.models.glbrf.GLBRF
  backbone: mobilenetv2_100.ra_in1k # Any timm model.
  dropout: 0.5
clip:
  size: 224 # At which it has the FLOPs of the paper's Table 5.
  frames: 1
  crop: ${clip.size}
  augment: false
  mean: [0.485, 0.456, 0.406] # ImageNet's, as the backbone's weights expect.
  std: [0.229, 0.224, 0.225]
train: {epochs: 30, batch: 32, lr: 0.0001, weight_decay: 0.0, warmup: 0.0}
optimizer: {default: adam}
scheduler: {default: constant}
