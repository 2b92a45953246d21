task: group
scale: paper
modality: rgb
protocol: by_scene
seed: 0
folds: 1
data:
  _target_: bustle.data.adapters.folder.Folder
model:
  _target_: bustle.models.glbrf.DenseHead
  dropout: 0.5
loss:
  _target_: bustle.losses.BinaryCrossEntropy
encoder:
  _target_: bustle.models.glbrf.MiddleFrame
  backbone: test_efficientnet
  pretrained: false
detector:
  _target_: bustle.people.mot.MotFile
  path: null
people:
  confidence: 0.3
  detect_every: 1
  gate: 1.0
  patience: 0
  together: true
  reach: 0.6666666666666666
  own_size: false
  span: 4
  margin: 0.0
group:
  unit: crop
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
  fps: null
  frames: 1
  keep: null
  crop: 32
  augment: false
train:
  epochs: 30
  batch: 32
  optimizer: adam
  lr: 0.01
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
