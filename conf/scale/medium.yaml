# @package _global_
# For a modest GPU, or hours on two cores. tuning/medium narrows each network, and keeps all its layers.
scale: medium
clip: {size: 72, fps: 10, frames: 16, crop: 64}
train: {epochs: 30, lr: 0.004, weight_decay: 0.05, warmup: 0.1}
optimizer: {default: adamw}
