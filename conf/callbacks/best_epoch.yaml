# Which epoch's weights a run keeps. Needs split.val. Without this, the validation set's leading figure chooses.
best_epoch:
  _target_: bustle.training.callbacks.KeepBestEpoch
  monitor: val/loss
  mode: min
