# @package _global_
# The best recipe for groups. It is the same at every scale.
encoder:
  _target_: bustle.models.views.GroupViews
  backbone: mobilenetv2_100.ra_in1k # Any timm model.
  snippets: 4
people: {confidence: 0.1, detect_every: 3, gate: 2.0, patience: 4, own_size: true, reach: 1.5, margin: 0.15, span: 20}
group: {unit: clip}
clip: {size: 128, fps: 10, frames: 20, crop: "${clip.size}", augment: false}
train: {epochs: 40, batch: 32, lr: 1.0, weight_decay: 0.0, l2: 0.5, warmup: 0.0}
optimizer: {default: sgd}
