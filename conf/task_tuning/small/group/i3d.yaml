# @package _global_
# As GLBRF, it sees the whole box of a group.
clip: {size: 40, crop: 40}
