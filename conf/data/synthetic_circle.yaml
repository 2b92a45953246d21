# What data=synthetic means for task=anomaly.
_target_: bustle.data.adapters.synthetic.SyntheticCircle
train: 6 # Videos, all normal.
test: 12
kinds: [wrong_way, runner, counterflow] # The test videos take turns at these. There is also normal.
frames: 96 # At 12 a second.
size: 160
seed: 0
