# @package _global_
model: {width: 0.25, modules: [192, 320], strides: [[1, 2, 2], [2, 2, 2]], dropout: 0.1}
