_target_: bustle.data.adapters.lists.Lists
split: null # Among lists with split_1, split_2 and so on in their names. null takes the first.
test_on: test # val: test on the val list, and leave the test list out.
videos: null # The folder that the paths start from, or [a,b]. null looks near the lists.
labels: null # A file that names the classes. null takes a label map beside the lists, or else the clips' folders.
