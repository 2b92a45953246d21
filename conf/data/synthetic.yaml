_target_: bustle.data.adapters.synthetic.Synthetic
scenes: 40 # Each shows all eleven behaviours once.
frames: 65 # At 24 a second.
size: 96
seed: 0
