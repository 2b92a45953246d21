title: "Table 4, with Figures 9 and 10: accuracy and loss in training and testing"
paper: The 3DCNN. Vrskova et al., Applied Sciences, 2022.
datasets: [ucf11, ucf15, ucf50, ucf101]
overrides: # The paper crops its frames, and its pixels stay between 0 and 255.
  [model=cnn3d, split.test=0.2, split.val=0.1, callbacks=last_epoch, clip.aspect=null, clip.mean=0, clip.std=0.0039216]
metrics: [train_loss, train_accuracy, test_loss, accuracy]

published:
  - {where: {data: ucf11}, train_loss: 0.08, train_accuracy: 0.976, test_loss: 1.51, accuracy: 0.852}
  - {where: {data: ucf15}, train_loss: 0.07, train_accuracy: 0.985, test_loss: 1.43, accuracy: 0.844}
  - {where: {data: ucf50}, train_loss: 0.14, train_accuracy: 0.912, test_loss: 1.61, accuracy: 0.822}
  - {where: {data: ucf101}, train_loss: 0.21, train_accuracy: 0.878, test_loss: 1.79, accuracy: 0.799}
notes:
  - "For UCF11 the paper states 85.2%, but its own confusion matrix gives 240/314 = 76.4%, and its section 3.3 gives 74.2%."
  - The paper used 1,160 UCF11 videos. The release has 1,600.
  - "For the 15 classes the paper states 84.4%, but its own confusion matrix gives 305/400 = 76.25%."

figures:
  - {title: "Figure 9: accuracy by epoch", kind: curves, value: accuracy}
  - {title: "Figure 10: loss by epoch", kind: curves, value: loss}
