_target_: bustle.models.x3d.x3d
width: 1.0
depth: 1.0
dropout: 0.5
