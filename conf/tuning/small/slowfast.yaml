# @package _global_
defaults: [/tuning/small/library@_global_, _self_]
model: {width: 0.25, depth: 18, dropout: 0.1}
