# @package _global_
# The best recipe for a folder of clips. It is the same at every scale.
encoder:
  _target_: bustle.models.views.ClipViews
  backbone: vit_small_patch14_dinov2.lvd142m # Any timm model.
  snippets: 4
clip: {size: 224, fps: 10, frames: 5, crop: "${clip.size}", augment: false}
train: {epochs: 40, batch: 32, lr: 1.0, weight_decay: 0.0, l2: 0.3, warmup: 0.0}
optimizer: {default: sgd}
