title: "Table 3: FCNN on Hajj-Crowd"
paper: The Hajj FCNN. Bhuiyan et al., Journal of Big Data, 2023.
datasets: [hajj]
overrides: [model=fcnn]
grid:
  protocol: [paper, by_scene]
labels: {paper: split by frame, by_scene: split by video}
metrics: [accuracy, precision_normal, recall_normal, f1_normal, precision_abnormal, recall_abnormal, f1_abnormal,
          precision_micro, recall_micro, f1_micro, ten_second_accuracy, auc, eer, frames_per_second]
layers: "Figure 2: the layers"

published:
  - {accuracy: 1.0, precision_micro: 1.0, recall_micro: 1.0, f1_micro: 1.0, auc: 0.99}
notes:
  - The paper's tables were not available to us. The published values are those that its text gives clearly.

figures:
  - {title: "Figure 5: labelled frames", kind: frames, draw: labels}
  - {title: Confusion matrices, kind: confusion}
