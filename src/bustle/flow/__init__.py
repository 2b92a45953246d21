"""Dense optical flow."""

from bustle.flow._tvl1 import TVL1Settings, tvl1

__all__ = ["TVL1Settings", "tvl1"]
