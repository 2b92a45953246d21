_target_: bustle.data.adapters.hajj.HajjV2
# What counts as abnormal. The others are sitting, sleeping and standing.
classes: [moving_in_opposite, different_crowd_direction, running, moving_non_human_object]
