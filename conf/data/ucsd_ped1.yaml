_target_: bustle.data.adapters.ucsd.UCSD
ped: 1
