title: "Table 3: accuracy, precision, recall and F1 on four datasets"
paper: The 3DCNN. Vrskova et al., Applied Sciences, 2022.
datasets: [ucf11, ucf15, ucf50, ucf101]
overrides: # The paper crops its frames, and its pixels stay between 0 and 255.
  [model=cnn3d, split.test=0.2, split.val=0.1, callbacks=last_epoch, clip.aspect=null, clip.mean=0, clip.std=0.0039216]
metrics: [accuracy, precision, recall, f1]

published:
  - {where: {data: ucf11}, accuracy: 0.852, precision: 0.874, recall: 0.856, f1: 0.865}
  - {where: {data: ucf15}, accuracy: 0.844, precision: 0.827, recall: 0.877, f1: 0.851}
  - {where: {data: ucf50}, accuracy: 0.822, precision: 0.806, recall: 0.848, f1: 0.826}
  - {where: {data: ucf101}, accuracy: 0.799, precision: 0.785, recall: 0.812, f1: 0.803}
notes:
  - "For UCF11 the paper states 85.2%, but its own confusion matrix gives 240/314 = 76.4%, and its section 3.3 gives 74.2%."
  - The paper used 1,160 UCF11 videos. The release has 1,600.
  - "For the 15 classes the paper states 84.4%, but its own confusion matrix gives 305/400 = 76.25%."

figures:
  - {title: Confusion matrix, kind: confusion}
