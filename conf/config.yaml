defaults:
  - hydra/bustle
  - training
  - _self_
  - data: synthetic
  - scale: paper
  - loss: softmax
  - detector: null
  - task: clip
  - model: default
  - optional recipe: ${task}/${model} # What a model needs for a task,
  - optional tuning: ${scale}/${model} # at a scale,
  - optional task_tuning: ${scale}/${task}/${model} # for both,
  - optional data_tuning: ${data}/${task}/${model} # and on a kind of data.
  - head: null # What learns on a frozen network. freeze=true chooses linear.
  - experiment: null # A named set of choices, over all of the above.
  - debug: null

modality: rgb # rgb, flow, or two_stream: the mean of an RGB run's scores and a flow run's.
protocol: by_scene # by_scene: no scene on both sides. paper: clips at random, as the papers do.
seed: 0 # Decides the first weights, the order of the clips and the augmentation.
folds: 1 # Above 1: cross-validation, in which each clip is tested once.
pretrained: null # kinetics for the makers' weights, or a file of weights to start from.
kinetics: null # Where a model's makers keep them: a url with its sha256, or a name on Hugging Face's hub.
freeze: false # Train only a head, on the pretrained network's cached features.
encoder: null # A frozen module. The model then sees its cached features instead of the clip.
normal: null # The classes that raise no alarm: NAME, [a,b] or []. null takes names such as normal and noFight.
false_alarms_per_hour: null # Set alarm.threshold for this rate, on validation recordings.

split: # Shares of the clips, where the dataset has no split of its own.
  test: 0.2
  val: 0.0 # With a validation set, its best epoch is kept. Without one, the last.
  seed: 0 # Decides the parts, the folds, and where windows are cut from recordings.

clip:
  size: ??? # The frames' shorter side.
  aspect: 1.0 # Frames are squeezed to this width over height. null keeps their own.
  fps: null # Resample by timestamp. null takes the frames as they come.
  frames: ??? # The window's length. A shorter clip is looped to fill it.
  keep: null # How many of the window's frames the network sees. null keeps all.
  segments: false # One frame from each of as many equal parts of the whole clip, in place of a window.
  crop: ???
  mean: null # Of red, green and blue between 0 and 1: one number or three. null takes 0.45,
  std: null # and 0.225.

test: # The views of a test clip, whose scores are averaged.
  clips: 1 # Windows, spread evenly from its start to its end.
  crops: 1 # 1: the centre. 3: also both ends of the longer side.

windows: # Cut from long recordings.
  seconds: 2.0 # Their length, for a model that takes clips of any length.
  most: 2000 # For training, and again for testing. Every incident gets one, whatever this says.

alarm: # How scores become events.
  threshold: 0.5 # At 0.5, a behaviour just beats normal.
  min_seconds: 0.0 # Above the threshold, before an event counts.
  cool_down_seconds: 3.0 # Below it, before an event ends and another can begin.
