_target_: bustle.models.resnet3d.ResNet3D
width: 1.0
blocks: 2 # In each of the four stages.
