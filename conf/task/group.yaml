# @package _global_
defaults:
  - override /detector: yolo

task:
  _target_: bustle.tasks.group.task.GroupTask
  name: group

people: # The GLBRF paper's rules.
  confidence: 0.3 # The least at which a detection is a person.
  detect_every: 1 # In sampled frames. Between detections, boxes stay where they were.
  gate: 1.0 # The farthest that one person moves between detections, in mean box widths.
  patience: 0 # How many detections in a row may miss a person.
  together: true # false makes each person a group of one.
  reach: 0.6666666666666666 # People closer than this many box heights are in one group.
  own_size: false # Measure by the smaller of the two people, not by the frame's mean height.
  span: 10 # Sampled frames that share one label.
  margin: 0.0 # Around a group's crop, in its heights.

group:
  unit: crop # What training takes as a sample: a crop of one group, or a clip with all its groups.
  crops: 2000 # The most that are cut, shared equally by the classes.
  normal: null # The class of bystanders, and of a clip with nobody in it. null takes the first normal class.

clip: {fps: null, frames: 10} # What is cut around each group.
