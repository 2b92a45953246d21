randaugment:
  _target_: bustle.data.augmentations.RandAugment
  magnitude: 9 # From 0 to 10.
  num_layers: 2 # The steps that are drawn for each clip.
  prob: 0.5 # That a drawn step is taken.
