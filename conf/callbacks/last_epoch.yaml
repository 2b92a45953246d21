# A run keeps its last epoch's weights, whatever the validation set says.
best_epoch:
  _target_: bustle.training.callbacks.last_epoch.KeepLastEpoch
