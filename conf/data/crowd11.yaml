_target_: bustle.data.adapters.crowd11.Crowd11
