title: All four detectors, split by video
paper: The Hajj FCNN. Bhuiyan et al., Journal of Big Data, 2023.
datasets: [hajj, ucsd_ped1, ucsd_ped2, subway_entrance, subway_exit]
overrides: [task=anomaly]
grid:
  model: [default, cascade, fcnn, resnet50]
  protocol: [by_scene]
labels: {default: Bustle's default, fcnn: FCNN, resnet50: ResNet-50}
metrics: [auc, eer, pixel_auc, frames_per_second]

notes:
  - The paper claims 370 frames a second for the cascade, at 1920×1080 on a GPU. Here frames are shrunk to anomaly.pixels.

figures:
  - {title: ROC, kind: roc}
