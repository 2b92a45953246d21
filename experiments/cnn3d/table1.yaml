title: "Table 1: confusion matrix on UCF11"
paper: The 3DCNN. Vrskova et al., Applied Sciences, 2022.
datasets: [ucf11]
overrides: # The paper crops its frames, and its pixels stay between 0 and 255.
  [model=cnn3d, split.test=0.2, split.val=0.1, callbacks=last_epoch, clip.aspect=null, clip.mean=0, clip.std=0.0039216]
layers: "Figure 6: the layers"

published:
  - {where: {data: ucf11}, accuracy: 0.852}
published_confusion: # Rows are true classes.
  Basketball: [24, 0, 0, 0, 3, 0, 0, 0, 0, 1, 1]
  Biking: [3, 20, 0, 1, 3, 1, 4, 0, 0, 0, 3]
  Diving: [0, 0, 29, 0, 1, 0, 1, 0, 1, 0, 0]
  GolfSwing: [0, 0, 0, 24, 1, 1, 0, 4, 0, 0, 1]
  HorseRiding: [0, 3, 0, 0, 30, 0, 1, 0, 2, 0, 1]
  SoccerJuggling: [0, 1, 0, 0, 1, 16, 0, 0, 1, 0, 0]
  Swing: [0, 1, 1, 0, 2, 1, 20, 2, 2, 1, 1]
  TennisSwing: [2, 1, 0, 1, 2, 0, 0, 26, 1, 0, 0]
  TrampolineJumping: [0, 0, 0, 1, 0, 0, 1, 0, 18, 0, 0]
  VolleyballSpiking: [1, 0, 0, 0, 1, 0, 0, 0, 0, 17, 0]
  WalkingDog: [1, 2, 1, 2, 2, 1, 0, 0, 2, 1, 16]
notes:
  - "For UCF11 the paper states 85.2%, but its own confusion matrix gives 240/314 = 76.4%, and its section 3.3 gives 74.2%."
  - The paper used 1,160 UCF11 videos. The release has 1,600.

figures:
  - {title: Confusion matrix, kind: confusion}
