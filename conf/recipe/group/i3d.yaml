# @package _global_
# The GLBRF paper compares with two-stream I3D.
modality: two_stream
