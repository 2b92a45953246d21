# @package _global_
# Hydra's own defaults for Bustle. In config.yaml itself, they would go over an experiment's.
defaults:
  - override /hydra/output: bustle
  - override /hydra/sweeper: grid
  - override /hydra/launcher: auto
  - override /hydra/job_logging: none
  - override /hydra/hydra_logging: none
  - override /hydra/help: null # The command has its own.
  - override /hydra/hydra_help: null

hydra:
  output_subdir: null # A run has its own config.yaml.
  job:
    name: train
    chdir: false
