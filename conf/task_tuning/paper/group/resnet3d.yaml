# @package _global_
# The GLBRF paper gives its baselines no recipe of their own, so they take GLBRF's.
model: {pooled_stem: true} # Nearest to the FLOPs of its Table 5.
clip: {size: 112, crop: 112}
train: {epochs: 30, batch: 32, lr: 0.0001}
optimizer: {default: adam}
scheduler: {default: constant}
