# Lightning checkpoints that outlast the training, in RUN/logs/lightning/. Resuming does not need them.
checkpoint:
  _target_: pytorch_lightning.callbacks.ModelCheckpoint
  monitor: null
  mode: min
  save_top_k: 1 # -1 keeps all.
  every_n_epochs: 1
