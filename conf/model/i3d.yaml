_target_: bustle.models.i3d.I3D
width: 1.0
depth: 1.0
dropout: 0.5
