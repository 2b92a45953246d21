# @package _global_
# A first look at how a 3D network does on your footage: small clips, a narrow 3D-AIM, and its best epoch.
defaults:
  - override /model: aim
  - override /scale: small

split:
  val: 0.15
