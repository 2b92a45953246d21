# Which epoch's weights a run keeps. Needs split.val. Without this, it is the one with the best val/accuracy.
best_epoch:
  _target_: bustle.training.callbacks.KeepBestEpoch
  monitor: val/loss
  mode: min
