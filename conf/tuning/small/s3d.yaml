# @package _global_
defaults: [/tuning/small/library@_global_, _self_]
model: {layers: 6, dropout: 0.1}
