title: "Table 2: the datasets"
paper: The Hajj FCNN. Bhuiyan et al., Journal of Big Data, 2023.
datasets: [hajj, ucsd_ped1, ucsd_ped2, subway_entrance, subway_exit]
overrides: [model=fcnn]
grid:
  protocol: [paper]
metrics: []
tables: [dataset.csv]

notes:
  - "Published: Hajj-Crowd has 200 videos and 60,000 frames, half of them abnormal. Subway has 144,249 frames at the entrance and 64,900 at the exit."
  - "For Ped2 the paper gives 320×240, with 2,384 abnormal and 2,566 normal frames. The dataset has 360×240, with 1,648 abnormal frames of 4,560."
