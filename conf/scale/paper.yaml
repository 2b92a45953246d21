# @package _global_
# The 3D-AIM paper's clips and schedule. A model from another paper brings its own, in tuning/paper.
scale: paper
clip: {size: 256, frames: 64, crop: 224}
train: {epochs: 200, lr: 0.1}
optimizer: {default: sgd}
