# Every combination. It plans first, skips finished cells, and fuses two-stream.
_target_: hydra_plugins.bustle_sweepers.GridSweeper
params: null # Overrides by their keys, such as {seed: "0,1,2"}. The command line goes over them.
