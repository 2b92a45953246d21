# @package _global_
# What freeze=true trains: logistic regression on the network's cached features.
freeze: true
head:
  _target_: bustle.models.views.LinearOverViews
clip: {augment: false}
train: {epochs: 40, batch: 32, lr: 1.0, weight_decay: 0.0, l2: 0.3, warmup: 0.0, layer_decay: 1.0}
optimizer: {default: sgd}
