# @package _global_
# An Optuna search over the learning rate and the weight decay of whichever model you choose.
defaults:
  - override /hydra/sweeper: optuna

split:
  val: 0.2

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      train.lr: tag(log, interval(1e-4, 1))
      train.weight_decay: tag(log, interval(1e-5, 1e-1))
