_target_: bustle.data.adapters.crops.Crops
