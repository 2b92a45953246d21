# @package _global_
clip: {size: 32, frames: 70, crop: 32, augment: false}
# The paper calls 0.1 Adam's default rate. Keras's default, which its Algorithm 1 uses, is 0.001.
train: {epochs: 35, batch: 35, lr: 0.001}
optimizer: {default: adam}
scheduler: {default: constant}
