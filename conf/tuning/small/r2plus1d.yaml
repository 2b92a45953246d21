# @package _global_
defaults: [/tuning/small/library@_global_, _self_]
model: {blocks: [1, 1]}
clip: {size: 36, crop: 32, keep: 4}
