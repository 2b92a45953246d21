# @package _global_
task:
  _target_: bustle.tasks.clip.task.ClipTask
  name: clip
