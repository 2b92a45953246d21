_target_: bustle.training.optimization.constant
