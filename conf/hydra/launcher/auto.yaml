# Hydra's basic launcher, or joblib for small cells on a CPU where that pays.
defaults:
  - basic
