title: "Figure 9: ANOVA on the first convolution's weights, p values"
paper: The Hajj FCNN. Bhuiyan et al., Journal of Big Data, 2023.
datasets: [hajj, ucsd_ped1, ucsd_ped2, subway_entrance, subway_exit]
overrides: [model=fcnn]
grid:
  protocol: [paper]
metrics: []
tables: [anova.csv]

notes:
  - "Published: F = 0.876 and p = 0.66. The paper calls that significant, but it is no evidence of a difference."

figures:
  - {title: "Figure 9", kind: charts, file: anova_p.csv}
