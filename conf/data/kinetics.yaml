_target_: bustle.data.adapters.kinetics.Kinetics
test_on: test # val: test on the val list, as most papers do, and leave the test list out.
videos: null # The folder of the clips, or [a,b]. null looks through the dataset's folder.
