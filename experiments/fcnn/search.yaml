title: The FCNN's grid search, with five-fold cross-validation
paper: The Hajj FCNN. Bhuiyan et al., Journal of Big Data, 2023.
datasets: [hajj, ucsd_ped1, ucsd_ped2, subway_entrance, subway_exit]
overrides: [model=fcnn, folds=5, anomaly.search=true, protocol=by_scene]
grid:
  model.dropout: [0.25, 0.5]
  train.lr: [0.001, 0.0001]
  train.batch: [32, 64]
columns: train.lr
metrics: [auc]

notes:
  - The paper gives no grid. It also searches momentum and epochs, which you can add, as in train.momentum=0.8,0.9 train.epochs=5,10.
