_target_: bustle.models.cnn3d.CNN3D
form: prose # Or algorithm1: the paper describes two networks.
width: 1.0
time_kernel: 6
