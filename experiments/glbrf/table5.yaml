title: "Table 5: GLBRF beside two 3D networks"
paper: GLBRF, group-based lightweight behaviour recognition. Applied Sciences, 2024.
datasets: [aihub]
overrides: [task=group, loss=mean_bce, clip.augment=false] # All three are trained alike.
grid:
  model: [glbrf_finetuned, resnet3d, i3d]
labels: {glbrf_finetuned: GLBRF, resnet3d: 3D ResNet-18, i3d: two-stream I3D}
metrics: [accuracy, parameters, dataset_mb, gflops, milliseconds]

published:
  - {where: {model: glbrf_finetuned}, accuracy: 0.98, parameters: 3300000, dataset_mb: 25, gflops: 0.3}
  - {where: {model: resnet3d}, accuracy: 0.667, parameters: 33400000, dataset_mb: 250, gflops: 5.1}
  - {where: {model: i3d}, accuracy: 0.712, parameters: 25000000, dataset_mb: 500, gflops: 8.8}
notes:
  - The paper's 98.0% for GLBRF is its training accuracy. Ours are all on held-out samples.
  - The three share their samples, split and loss, and at scale=paper their optimiser and schedule. None is augmented. Only GLBRF starts from ImageNet's weights.
  - Our FLOPs count a multiplication and an addition as two. The paper's are about half of ours, so it seems to count them as one.
  - Our dataset size is that of the cached samples. Times are for the networks alone, one sample at a time.

claims:
  - {axis: model, better: glbrf_finetuned, than: resnet3d}
  - {axis: model, better: glbrf_finetuned, than: i3d}
figures:
  - {title: "Figure 17: dataset size and parameters", kind: bars, metrics: [dataset_mb, parameters]}
  - {title: "Figure 18: accuracy and cost", kind: bars, metrics: [accuracy, parameters, dataset_mb, gflops, milliseconds]}
