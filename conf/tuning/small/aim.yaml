# @package _global_
model: {width: 0.125, dropout: 0.1}
