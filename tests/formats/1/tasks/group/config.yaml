task: group
scale: paper
modality: rgb
protocol: by_scene
seed: 0
folds: 1
data:
  _target_: bustle.data.adapters.folder.Folder
model:
  _target_: bustle.models.views.LinearOverViews
loss:
  _target_: bustle.losses.SoftmaxLoss
  smoothing: 0.0
encoder:
  _target_: bustle.models.views.GroupViews
  backbone: test_efficientnet
  snippets: 4
  pretrained: false
detector:
  _target_: bustle.people.mot.MotFile
  path: null
people:
  confidence: 0.1
  detect_every: 3
  gate: 2.0
  patience: 4
  together: true
  reach: 1.5
  own_size: true
  span: 20
  margin: 0.15
group:
  unit: clip
  crops: 2000
  normal: null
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
  fps: 10.0
  frames: 20
  keep: null
  crop: 32
  augment: false
train:
  epochs: 40
  batch: 32
  optimizer: sgd
  lr: 1.0
  momentum: 0.9
  weight_decay: 0.0
  l2: 0.5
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
