# @package _global_
defaults: [/tuning/small/library@_global_, _self_]
model: {width: 32, blocks: [1, 2], window: [4, 5, 5], drop_path: 0.0}
