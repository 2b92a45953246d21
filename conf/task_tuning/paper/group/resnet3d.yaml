# @package _global_
# The GLBRF paper gives its baselines no recipe of their own, so they take GLBRF's.
clip: {size: 112, crop: 112}
train: {epochs: 30, batch: 32, lr: 0.0001}
optimizer: {default: adam}
scheduler: {default: constant}
