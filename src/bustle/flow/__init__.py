"""Dense optical flow."""

from bustle.flow._lucas_kanade import LucasKanadeSettings, lucas_kanade
from bustle.flow._tvl1 import TVL1Settings, tvl1

__all__ = ["LucasKanadeSettings", "TVL1Settings", "lucas_kanade", "tvl1"]
