# @package hydra
# Bustle names each folder that is left open here. docs/configuration.md says how.
run:
  dir: ??? # The same setting as --out.
sweep:
  dir: ??? # The same setting as --out.
  subdir: ??? # The cell's axes, so that adding a value to a sweep moves no folder.
