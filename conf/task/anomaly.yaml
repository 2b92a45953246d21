# @package _global_
task:
  _target_: bustle.tasks.anomaly.task.AnomalyTask
  name: anomaly

anomaly:
  supervised: false # Whether the model learns from abnormal frames too.
  search: false # Set the test share aside before making folds, so that a grid search cannot see it.
  image: slopes # How a supervised model's motion vectors are drawn: slopes, or strokes.
  pixels: 86400 # Larger frames are shrunk to this area: 360×240.
  fps: 15.0 # Of faster video, every second or third frame is taken.
  frames: 20000 # The most that are learned from, spread evenly over the footage.
  smoothing: 7 # A frame's score is the mean over this many sampled frames on either side.
  false_alarm_share: 0.01 # Of held-out normal frames that pass the threshold.
