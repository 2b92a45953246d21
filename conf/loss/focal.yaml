_target_: bustle.losses.FocalLoss
gamma: 2.0
