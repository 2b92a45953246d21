# @package _global_
model: {width: 0.25, depth: 0.4, dropout: 0.1}
