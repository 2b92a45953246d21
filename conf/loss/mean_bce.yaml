_target_: bustle.losses.MeanBinaryCrossEntropy
