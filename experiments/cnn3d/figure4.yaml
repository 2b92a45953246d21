title: "Figure 4: accuracy by batch size and number of epochs"
paper: The 3DCNN. Vrskova et al., Applied Sciences, 2022.
datasets: [ucf11]
overrides: # The paper crops its frames, and its pixels stay between 0 and 255.
  [model=cnn3d, split.test=0.2, split.val=0.1, callbacks=last_epoch, clip.aspect=null, clip.mean=0, clip.std=0.0039216]

grid:
  train.batch: [15, 25, 35]
  train.epochs: [2, 4, 8]
columns: train.epochs

notes:
  - The paper's grid and values were not available to us. Its text names batch 35 with 8 epochs as the best.

claims:
  - {axis: train.epochs, better: "8", than: "4"}
  - {axis: train.batch, better: "35", than: "25"}
figures:
  - {title: Figure 4, kind: grid}
