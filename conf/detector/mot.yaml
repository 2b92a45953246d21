_target_: bustle.people.mot.MotFile
path: null # null looks for yard.txt beside yard.mp4.
