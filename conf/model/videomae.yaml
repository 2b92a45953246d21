# @package _global_
# VideoMAE ViT-B, from transformers.
model:
  _target_: bustle.models.transformers_video.VideoClassifier
  model_type: videomae # Any other setting of the library's config can be added, as in +model.hidden_act=relu.
  hidden_size: 768
  intermediate_size: 3072
  num_hidden_layers: 12
  num_attention_heads: 12
  patch_size: 16
kinetics: MCG-NJU/videomae-base-finetuned-kinetics
clip:
  size: 224
  aspect: null
  crop: 224
  fps: 7.5
  frames: 16
  mean: [0.485, 0.456, 0.406]
  std: [0.229, 0.224, 0.225]
train:
  epochs: 30
  lr: 0.0003
  weight_decay: 0.05
  warmup: 0.1
  layer_decay: ${bustle.if:${pretrained},0.75,1.0}
optimizer: {default: adamw}
