# @package _global_
# Under a minute a model on two cores. tuning/small narrows each network.
scale: small
clip: {size: 48, fps: 8, frames: 8, crop: 40}
train: {epochs: 18, lr: 0.004, weight_decay: 0.05, warmup: 0.1}
optimizer: {default: adamw}
