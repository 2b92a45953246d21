_target_: bustle.data.adapters.ucf.UCF15
split: 1 # The official split that protocol=by_scene uses: 1, 2 or 3.
