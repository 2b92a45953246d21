title: "Table 3: behaviour recognition with grouping"
paper: GLBRF, group-based lightweight behaviour recognition. Applied Sciences, 2024.
datasets: [aihub]
overrides: [model=glbrf_finetuned]
metrics: [train_accuracy, accuracy, train_loss, test_loss]

published:
  - {train_accuracy: 0.98, accuracy: 0.99, train_loss: 0.10, test_loss: 0.05}
notes:
  - The paper's validation set chooses nothing, so it is our test set, and its validation accuracy is our accuracy.

figures:
  - {title: "Figure 9: the people found", kind: frames, draw: people}
  - {title: "Figure 10: their groups", kind: frames, draw: groups}
  - {title: "Figure 11: accuracy by epoch", kind: curves, value: accuracy}
  - {title: "Figure 11: loss by epoch", kind: curves, value: loss}
  - {title: "Figure 12: the vote over ten frames", kind: frames, draw: votes}
  - {title: "Figure 13: recognition with grouping", kind: frames, draw: answers}
  - {title: Confusion matrix, kind: confusion}
