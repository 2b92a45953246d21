# @package _global_
defaults: [/tuning/small/library@_global_, _self_]
model: {width: 24, blocks: [1, 1], dropout: 0.1, drop_path: 0.0}
