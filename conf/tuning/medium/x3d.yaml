# @package _global_
model: {width: 0.25, dropout: 0.1}
clip: {keep: 8}
machine: {threads: 1} # So that a sweep runs its cells side by side.
