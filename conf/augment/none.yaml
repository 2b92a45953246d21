# @package _global_
clip: {augment: false}
