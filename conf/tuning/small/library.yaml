# @package _global_
# Shared by the libraries' networks: scale=small's clips and schedule, over those that their own files bring.
clip: {size: 48, fps: 8, frames: 8, crop: 40}
train: {epochs: 18, lr: 0.002}
machine: {threads: 1} # A second thread gains nothing at this size, so a sweep runs its cells side by side.
