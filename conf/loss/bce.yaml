_target_: bustle.losses.BinaryCrossEntropy
