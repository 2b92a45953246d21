# @package _global_
model: {width: 0.25, depth: 0.4, dropout: 0.1}
machine: {threads: 1} # A second thread gains nothing at this size, so a sweep runs its cells side by side.
