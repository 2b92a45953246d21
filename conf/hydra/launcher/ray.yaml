# Cells on a Ray cluster, with the keys of Hydra's own Ray launcher.
_target_: bustle.sweep.launch.ray_launcher.RayLauncher
ray:
  init: {address: null} # Arguments of ray.init. Without an address, Ray starts on this machine.
  remote: {} # Arguments of ray.remote, for each cell.
