"""From overrides to finished runs: Hydra, planning and the launchers."""
