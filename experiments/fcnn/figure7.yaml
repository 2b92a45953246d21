title: "Figure 7: ROC of ResNet-50"
paper: The Hajj FCNN. Bhuiyan et al., Journal of Big Data, 2023.
datasets: [hajj, ucsd_ped1, ucsd_ped2, subway_entrance, subway_exit]
overrides: [model=resnet50]
grid:
  protocol: [paper, by_scene]
labels: {paper: split by frame, by_scene: split by video}
metrics: [auc, eer]

published:
  - {where: {data: [hajj]}, auc: 0.93}
  - {where: {data: [ucsd_ped2, ucsd_ped1]}, auc: 0.82}
  - {where: {data: [subway_entrance]}, auc: 0.66}
  - {where: {data: [subway_exit]}, auc: 0.88}
notes:
  - The paper tests on Ped2, but its text names Ped1 for the AUC.

figures:
  - {title: "Figure 7", kind: roc}
