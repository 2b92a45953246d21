# Where each paper's data comes from, for tables that could not run on it.
crowd11: Its makers, Dupont, Tobias and Luvison (CEA LIST), distribute the list of source videos and preprocessing.csv.
ucf11: Get it from https://www.crcv.ucf.edu/data/UCF_YouTube_Action.php
ucf15: It is part of UCF101, from https://www.crcv.ucf.edu/data/UCF101.php
ucf50: Get it from https://www.crcv.ucf.edu/data/UCF50.php
ucf101: Get it from https://www.crcv.ucf.edu/data/UCF101.php
aihub: Get the abnormal behaviour CCTV videos from https://aihub.or.kr
hajj: Hajj-Crowd-2021 comes from the paper's authors, on request.
ucsd_ped1: Get it with `bustle download ucsd`.
ucsd_ped2: Get it with `bustle download ucsd`.
subway_entrance: Its makers, Adam, Rivlin, Shimshoni and Reinitz, share it on request.
subway_exit: Its makers, Adam, Rivlin, Shimshoni and Reinitz, share it on request.
