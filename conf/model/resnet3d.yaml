_target_: bustle.models.resnet3d.ResNet3D
width: 1.0
blocks: 2 # In each of the four stages.
pooled_stem: false # true starts as Hara et al. do, false as torchvision does, at five times the cost.
