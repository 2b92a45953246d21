# What data=synthetic means for task=group.
_target_: bustle.data.adapters.synthetic.SyntheticStreet
scenes: 20
takes: 3 # Of each class, in each scene.
frames: 48 # At 24 a second.
width: 256
seed: 0
