task: anomaly
scale: paper
modality: rgb
protocol: by_scene
seed: 0
folds: 1
data:
  _target_: bustle.data.adapters.incidents.Incidents
  camera: null
model:
  _target_: bustle.models.places.Places
  direction_weight: 1.0
  look_weight: 0.8
loss:
  _target_: bustle.losses.SoftmaxLoss
  smoothing: 0.0
encoder: null
detector: null
people: null
group: null
anomaly:
  supervised: false
  search: false
  pixels: 86400
  fps: 15.0
  frames: 20000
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
  size: 256
  fps: null
  frames: 64
  keep: null
  crop: 224
  augment: true
train:
  epochs: 200
  batch: 16
  optimizer: sgd
  lr: 0.1
  momentum: 0.9
  weight_decay: 0.0
  l2: 0.0
  schedule: cosine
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
