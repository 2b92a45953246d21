# @package _global_
model: {width: 0.25, time_kernel: 1}
clip: {size: 32, fps: 12, frames: 30, crop: 32}
