# Lowers the rate when the validation loss stops falling. Needs split.val.
_target_: torch.optim.lr_scheduler.ReduceLROnPlateau
monitor: val/loss
mode: min
factor: 0.1
patience: 10
