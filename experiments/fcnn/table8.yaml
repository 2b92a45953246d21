title: "Table 8: ResNet-50 on UCSD Ped2"
paper: The Hajj FCNN. Bhuiyan et al., Journal of Big Data, 2023.
datasets: [ucsd_ped2, ucsd_ped1]
overrides: [model=resnet50]
grid:
  protocol: [paper, by_scene]
labels: {paper: split by frame, by_scene: split by video}
metrics: [accuracy, precision_normal, recall_normal, f1_normal, precision_abnormal, recall_abnormal, f1_abnormal,
          precision_micro, recall_micro, f1_micro, ten_second_accuracy, auc, eer, frames_per_second]

published:
  - {where: {data: ucsd_ped2}, accuracy: 0.89, auc: 0.82}
  - {where: {data: ucsd_ped1}, auc: 0.82}
notes:
  - The paper's tables were not available to us. The published values are those that its text gives clearly.
  - The paper gives this accuracy for Ped2, but its text names Ped1 for the AUC.

figures:
  - {title: Confusion matrices, kind: confusion}
