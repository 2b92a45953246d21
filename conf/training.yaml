# How a network is fitted, whatever the task.
defaults:
  - _self_
  - logger: null

train:
  epochs: ???
  batch: 16
  optimizer: ??? # sgd, adam or adamw
  lr: ???
  momentum: 0.9 # For Adam, the decay of its first moment.
  weight_decay: 0.0
  l2: 0.0 # More weight decay, divided by the number of training clips: more data needs less of it.
  schedule: cosine # Or constant.
  warmup: 0.0 # The share of all steps over which the rate rises from zero.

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
