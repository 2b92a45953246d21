_target_: bustle.training.optimization.cosine
