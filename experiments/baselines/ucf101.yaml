title: Frozen X-CLIP, the default recipe and a small 3D-AIM on UCF101
datasets: [ucf101]

grid:
  method:
    frozen X-CLIP: [model=xclip, pretrained=kinetics, freeze=true]
    default recipe: [model=default]
    small 3D-AIM: [model=aim, scale=small]
metrics: [accuracy, parameters, gflops]

claims:
  - {axis: method, better: frozen X-CLIP, than: default recipe}
  - {axis: method, better: frozen X-CLIP, than: small 3D-AIM}
  - {axis: method, better: default recipe, than: small 3D-AIM}

notes:
  - X-CLIP was pretrained on Kinetics-400 and the default recipe's DINOv2 on images. 3D-AIM starts from random weights.
figures:
  - {title: Confusion matrices, kind: confusion}
