_target_: bustle.data.adapters.hmdb51.HMDB51
split: 1 # The official split that protocol=by_scene uses: 1, 2 or 3.
