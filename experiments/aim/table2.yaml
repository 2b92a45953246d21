title: "Table 2: crowd behaviour accuracy by loss function"
paper: 3D-AIM with separation loss. Choi et al., Scientific Reports 14, 2024.
datasets: [crowd11]

grid:
  model: [i3d, x3d, aim]
  loss: [softmax, bce, separation]
  modality: [rgb, flow, two_stream]
columns: loss
labels: {i3d: I3D, x3d: X3D, aim: 3D-AIM, bce: binary CE, rgb: RGB, two_stream: two-stream}

published: []
notes:
  - The published values of Tables 1 and 2 were not available to us, so they show as unknown.

claims:
  - {axis: loss, better: separation, than: bce}
  - {axis: loss, better: bce, than: softmax}
  - {axis: model, better: aim, than: i3d}
  - {axis: model, better: aim, than: x3d}

model_sizes: "Table 1: size and cost of the models"
figures:
  - {title: "Figure 5: confusion matrices of I3D", kind: confusion, where: {model: [i3d]}}
  - {title: "Figure 6: confusion matrices of X3D", kind: confusion, where: {model: [x3d]}}
  - {title: "Figure 7: confusion matrices of 3D-AIM", kind: confusion, where: {model: [aim]}}
  - {title: "Figure 8: t-SNE of the test clips' features, RGB", kind: tsne, where: {modality: [rgb]}}
  - {title: "Figure 9: t-SNE of the test clips' features, flow", kind: tsne, where: {modality: [flow]}}
  - title: "Figure 10: training and test curves, both losses measured as binary cross-entropy"
    kind: curves
    value: bce
    where: {loss: [bce, separation]}
