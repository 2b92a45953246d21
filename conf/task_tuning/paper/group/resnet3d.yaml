# @package _global_
# The GLBRF paper gives its baselines no recipe of their own, so they take GLBRF's.
clip: {size: 128, crop: 112}
train: {epochs: 30, batch: 32, optimizer: adam, lr: 0.0001, schedule: constant}
