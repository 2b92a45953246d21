task: anomaly
scale: small
modality: rgb
protocol: by_scene
seed: 0
folds: 1
data:
  _target_: bustle.data.adapters.incidents.Incidents
  camera: null
model:
  _target_: bustle.models.fcnn.FCNN
  width: 0.125
  dense:
  - 8
  - 4
  dropout: 0.25
loss:
  _target_: bustle.losses.SoftmaxLoss
  smoothing: 0.0
encoder: null
detector: null
people: null
group: null
anomaly:
  supervised: true
  search: false
  pixels: 86400
  fps: 60.0
  frames: 200000
  smoothing: 7
  false_alarm_share: 0.01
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
  size: 64
  fps: 8.0
  frames: 1
  keep: null
  crop: 64
  augment: false
train:
  epochs: 4
  batch: 32
  optimizer: adam
  lr: 0.001
  momentum: 0.9
  weight_decay: 0.0
  l2: 0.0
  schedule: constant
  warmup: 0.0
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
