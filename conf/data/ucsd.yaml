# Stands for ucsd_ped1 and ucsd_ped2, whichever --data holds.
