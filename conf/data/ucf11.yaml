_target_: bustle.data.adapters.ucf.UCF11
