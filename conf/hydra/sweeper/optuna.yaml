# A search for the best validation metric. Needs `pip install 'bustle[optuna]'`.
defaults:
  - sampler: tpe
  - _self_

_target_: hydra_plugins.bustle_sweepers.OptunaSweeper
_recursive_: false
metric: val_balanced_accuracy # A constant answer cannot win it. Or val_accuracy, or val_loss.
direction: null # minimize or maximize. null minimises a loss and maximises the rest.
n_trials: 20 # In all, with those that the study already has.
n_jobs: 2 # Trials that are drawn together, and go to the launcher together.
storage: null # A database's URL. null keeps the study in the sweep's folder.
study_name: null # null names it by what is searched, so that a changed search is a new study.
params: null # Overrides by their keys, such as {train.lr: "tag(log, interval(1e-4, 1e-1))"}.
