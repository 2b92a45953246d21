# How a network is fitted, whatever the task.
defaults:
  - _self_
  - optimizer: default
  - scheduler: default
  - augment: default # Several at once: augment=[randaugment,mixup]
  - callbacks: none # The same: callbacks=[early_stopping,checkpoint]
  - trainer: default
  - logger: null

train:
  epochs: ???
  batch: 16
  optimizer: ${oc.select:optimizer._target_,${optimizer.default}} # sgd, adam or adamw
  lr: ???
  momentum: 0.9 # For Adam, the decay of its first moment.
  weight_decay: 0.0
  l2: 0.0 # More weight decay, divided by the number of training clips: more data needs less of it.
  schedule: ${oc.select:scheduler._target_,${scheduler.default}} # cosine or constant
  warmup: 0.0 # The share of all steps over which the rate rises from zero.
  balance: null # Make the classes count alike: by weights in the loss, or by sampling them equally often.
  layer_decay: 1.0 # Each block of the network learns at this share of the next one's rate.

optimizer: # Other keys are the optimiser's own, as in +optimizer.nesterov=true.
  default: sgd # A recipe's choice. It holds unless optimizer=NAME or train.optimizer=NAME is given.
  groups: null # Parameters with options of their own: [{match: '*.bias', weight_decay: 0}]
  lr: null # These three have their home in `train`.
  momentum: null
  weight_decay: null

scheduler:
  default: cosine # A recipe's choice. It holds unless scheduler=NAME or train.schedule=NAME is given.
  interval: null # step or epoch. null is step, or epoch for a scheduler with a monitor.
  warmup: null # Its home is train.warmup.

clip:
  augment: true # The papers' augmentation in training: both of the next two.
augment: # The transforms that augment=NAME adds come after these.
  crop: ${clip.augment} # A random window and crop. Else, and in testing, the centre.
  flip: ${clip.augment} # Half of the clips are mirrored.

callbacks: {}
debug: null # Named by debug=NAME. Such a run only tries things out.

machine: # null suits the machine. Changing these retrains nothing.
  device: null # cpu, cuda or mps
  devices: 1 # Above 1: DDP. Each batch is shared out between that many GPUs, or CPU processes.
  precision: null # float32, bfloat16 or float16. On a CPU, 3D networks take float32 only.
  threads: null # For each device.
  workers: null # Processes that load clips.
  step_batch: null # Clips in one forward pass. A larger batch is accumulated.
  compile: null # Fused kernels for 3D networks, else torch.compile. null fuses in runs long enough to gain.

wandb:
  mode: offline # Or online, or disabled.
  project: bustle
  entity: null
