# @package _global_
model: {width: 0.125, blocks: 1}
