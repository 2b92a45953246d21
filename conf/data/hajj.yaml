_target_: bustle.data.adapters.hajj.HajjCrowd
