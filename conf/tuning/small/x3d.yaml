# @package _global_
model: {width: 0.33, depth: 0.15, dropout: 0.1}
clip: {keep: 4}
machine: {threads: 1} # A second thread gains nothing at this size, so a sweep runs its cells side by side.
