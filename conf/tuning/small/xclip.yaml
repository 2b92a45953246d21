# @package _global_
defaults: [/tuning/small/library@_global_, _self_]
model:
  hidden_size: 48
  intermediate_size: 96
  num_hidden_layers: 2
  num_attention_heads: 2
  patch_size: 8
  projection_dim: 32
  mit_hidden_size: 32
  mit_intermediate_size: 64
  mit_num_attention_heads: 2
