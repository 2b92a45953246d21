title: "Table 3: behaviour recognition with grouping"
paper: GLBRF, group-based lightweight behaviour recognition. Applied Sciences, 2024.
datasets: [aihub]
overrides: [model=glbrf]
metrics: [train_accuracy, accuracy, train_loss, test_loss]

published:
  - {train_accuracy: 0.98, accuracy: 0.99, train_loss: 0.10, test_loss: 0.05}
notes:
  - The paper's validation set chooses nothing, so it is our test set, and its validation accuracy is our accuracy.

figures:
  - {title: "Figure 11: accuracy by epoch", kind: curves, value: accuracy}
  - {title: "Figure 11: loss by epoch", kind: curves, value: loss}
  - {title: Confusion matrix, kind: confusion}
