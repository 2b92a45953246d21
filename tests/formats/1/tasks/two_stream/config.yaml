task: clip
scale: small
modality: two_stream
protocol: by_scene
seed: 0
folds: 1
data:
  _target_: bustle.data.adapters.folder.Folder
model:
  _target_: bustle.models.aim.AIM
  width: 0.125
  stem:
  - 64
  - 64
  modules:
  - 128
  strides:
  - - 1
    - 2
    - 2
  rates:
  - 2
  - 4
  dropout: 0.1
loss:
  _target_: bustle.losses.SoftmaxLoss
  smoothing: 0.0
encoder: null
detector: null
people: null
group: null
anomaly: null
windows:
  seconds: 2.0
  most: 2000
alarm:
  threshold: 0.5
  min_seconds: 0.0
  cool_down_seconds: 3.0
false_alarms_per_hour: null
pretrained: null
split:
  test: 0.2
  val: 0.0
clip:
  size: 32
  fps: 8.0
  frames: 4
  keep: null
  crop: 28
  augment: true
train:
  epochs: 4
  batch: 16
  optimizer: adamw
  lr: 0.004
  momentum: 0.9
  weight_decay: 0.05
  l2: 0.0
  schedule: cosine
  warmup: 0.1
machine:
  device: null
  precision: null
  threads: 1
  workers: null
  step_batch: null
  compile: null
  devices: 1
logger: null
wandb:
  mode: disabled
  project: bustle
  entity: null
