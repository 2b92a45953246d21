# Where each paper's data comes from, for tables that could not run on it.
crowd11: Its makers, Dupont, Tobias and Luvison (CEA LIST), distribute the list of source videos and preprocessing.csv.
ucf11: Get it with `bustle download ucf11`.
ucf15: It is part of UCF101. Get that with `bustle download ucf101`.
ucf50: Get it with `bustle download ucf50`.
ucf101: Get it with `bustle download ucf101`.
aihub: Get the abnormal behaviour CCTV videos from https://aihub.or.kr
hajj: Hajj-Crowd-2021 comes from the paper's authors, on request.
ucsd_ped1: Get it with `bustle download ucsd`.
ucsd_ped2: Get it with `bustle download ucsd`.
subway_entrance: Its makers, Adam, Rivlin, Shimshoni and Reinitz, share it on request.
subway_exit: Its makers, Adam, Rivlin, Shimshoni and Reinitz, share it on request.
