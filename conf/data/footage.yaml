# What a user's folder means for task=anomaly.
_target_: bustle.data.adapters.normal_footage.NormalFootage
