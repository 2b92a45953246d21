# Needs `pip install 'bustle[tensorboard]'`.
_target_: pytorch_lightning.loggers.TensorBoardLogger
name: ""
version: tensorboard
default_hp_metric: false
flush_secs: 2
