mixup:
  _target_: bustle.data.augmentations.MixUp
  alpha: 0.8 # The two clips' shares follow Beta(alpha, alpha).
  prob: 1.0 # That a batch is mixed.
  on_flow: apply
