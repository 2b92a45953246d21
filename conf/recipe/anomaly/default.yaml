# @package _global_
# The best recipe for one camera's ordinary footage. It is the same at every scale.
model:
  _target_: bustle.models.places.Places
  direction_weight: 1.0 # Speed weighs 1.
  look_weight: 0.8
