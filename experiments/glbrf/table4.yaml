title: "Table 4: behaviour recognition without grouping, beside Table 3"
paper: GLBRF, group-based lightweight behaviour recognition. Applied Sciences, 2024.
datasets: [aihub]
overrides: [model=glbrf_finetuned]
grid:
  people.together: ["false", "true"]
labels: {people.together: crops of, "false": single people, "true": groups}
metrics: [train_accuracy, accuracy, train_loss, test_loss]

published:
  - {where: {people.together: "false"}, train_accuracy: 0.687, accuracy: 0.698, train_loss: 0.51, test_loss: 0.46}
  - {where: {people.together: "true"}, train_accuracy: 0.98, accuracy: 0.99, train_loss: 0.10, test_loss: 0.05}
notes:
  - The paper's validation set chooses nothing, so it is our test set, and its validation accuracy is our accuracy.
  - The two rows are tested on different crops, so there is no paired test.

figures:
  - {title: "Figure 14: accuracy by epoch", kind: curves, value: accuracy, where: {people.together: ["false"]}}
  - {title: "Figure 14: loss by epoch", kind: curves, value: loss, where: {people.together: ["false"]}}
  - {title: "Figure 15: recognition without grouping", kind: frames, draw: answers, where: {people.together: ["false"]}}
  - {title: "Figure 16: with and without grouping", kind: bars, metrics: [train_accuracy, accuracy, train_loss, test_loss]}
