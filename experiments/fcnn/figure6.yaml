title: "Figure 6: ROC of FCNN"
paper: The Hajj FCNN. Bhuiyan et al., Journal of Big Data, 2023.
datasets: [hajj, ucsd_ped1, ucsd_ped2, subway_entrance, subway_exit]
overrides: [model=fcnn]
grid:
  protocol: [paper, by_scene]
labels: {paper: split by frame, by_scene: split by video}
metrics: [auc, eer]

published:
  - {where: {data: [hajj]}, auc: 0.99}
  - {where: {data: [ucsd_ped2, ucsd_ped1]}, auc: 0.96}
  - {where: {data: [subway_entrance]}, auc: 0.85}
  - {where: {data: [subway_exit]}, auc: 0.94}
notes:
  - The paper tests on Ped2, but its text names Ped1 for the AUC.

figures:
  - {title: "Figure 6", kind: roc}
