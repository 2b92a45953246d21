# @package _global_
clip: {keep: 16}
