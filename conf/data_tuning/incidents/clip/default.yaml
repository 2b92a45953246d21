# @package _global_
# Hours of footage pass through this backbone, so it is a light one.
encoder: {backbone: mobilenetv2_100.ra_in1k}
