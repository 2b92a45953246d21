_target_: bustle.losses.SoftmaxLoss
smoothing: 0.0
