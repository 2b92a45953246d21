title: "Table 2: confusion matrix on 15 classes of UCF101"
paper: The 3DCNN. Vrskova et al., Applied Sciences, 2022.
datasets: [ucf15]
overrides: # The paper crops its frames, and its pixels stay between 0 and 255.
  [model=cnn3d, split.test=0.2, split.val=0.1, callbacks=last_epoch, clip.aspect=null, clip.mean=0, clip.std=0.0039216]

published:
  - {where: {data: ucf15}, accuracy: 0.844}
published_confusion: # Rows are true classes.
  BaseballPitch: [28, 0, 0, 0, 0, 0, 0, 2, 1, 0, 0, 0, 2, 0, 0]
  Basketball: [0, 13, 0, 2, 0, 0, 0, 4, 2, 0, 0, 4, 2, 3, 0]
  BenchPress: [0, 0, 21, 0, 0, 0, 0, 0, 3, 0, 0, 0, 0, 0, 0]
  Biking: [0, 0, 0, 20, 0, 0, 1, 1, 0, 0, 0, 0, 0, 0, 0]
  Billiards: [1, 0, 0, 0, 26, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0]
  BreastStroke: [0, 0, 0, 0, 0, 20, 0, 0, 1, 0, 0, 0, 0, 0, 0]
  CleanAndJerk: [0, 0, 0, 0, 0, 0, 18, 0, 3, 1, 0, 0, 0, 0, 0]
  Diving: [0, 0, 0, 1, 0, 0, 0, 26, 4, 0, 0, 2, 0, 0, 1]
  Drumming: [0, 0, 0, 0, 0, 0, 0, 0, 27, 0, 0, 0, 0, 0, 0]
  Fencing: [0, 0, 0, 1, 0, 0, 1, 0, 2, 12, 0, 1, 0, 0, 0]
  GolfSwing: [0, 0, 0, 2, 0, 0, 0, 0, 0, 0, 23, 0, 1, 1, 0]
  HighJump: [0, 0, 0, 3, 0, 0, 0, 1, 4, 1, 1, 17, 1, 2, 0]
  HorseRace: [0, 0, 0, 2, 0, 0, 0, 0, 1, 1, 0, 2, 14, 1, 0]
  HorseRiding: [0, 0, 0, 2, 0, 0, 0, 2, 4, 0, 0, 3, 3, 24, 1]
  HulaHoop: [0, 1, 2, 0, 0, 0, 1, 3, 1, 0, 0, 1, 1, 0, 16]
notes:
  - "For the 15 classes the paper states 84.4%, but its own confusion matrix gives 305/400 = 76.25%."

figures:
  - {title: Confusion matrix, kind: confusion}
