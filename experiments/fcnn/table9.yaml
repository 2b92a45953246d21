title: "Table 9: ResNet-50 on Subway entrance"
paper: The Hajj FCNN. Bhuiyan et al., Journal of Big Data, 2023.
datasets: [subway_entrance]
overrides: [model=resnet50]
grid:
  protocol: [paper, by_scene]
labels: {paper: split by frame, by_scene: split by video}
metrics: [accuracy, precision_normal, recall_normal, f1_normal, precision_abnormal, recall_abnormal, f1_abnormal,
          precision_micro, recall_micro, f1_micro, ten_second_accuracy, auc, eer, frames_per_second]

published:
  - {accuracy: 0.94, auc: 0.66}
notes:
  - The paper's tables were not available to us. The published values are those that its text gives clearly.

figures:
  - {title: Confusion matrices, kind: confusion}
