# @package _global_
model: {width: 0.33, depth: 0.15, dropout: 0.1}
clip: {keep: 4}
