# @package _global_
task: clip
