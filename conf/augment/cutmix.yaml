cutmix:
  _target_: bustle.data.augmentations.CutMix
  alpha: 1.0 # The two clips' shares follow Beta(alpha, alpha).
  prob: 1.0 # That a batch is mixed.
  on_flow: apply
