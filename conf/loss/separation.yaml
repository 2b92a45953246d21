_target_: bustle.losses.SeparationLoss
