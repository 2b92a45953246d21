_target_: bustle.models.aim.AIM
width: 1.0
stem: [64, 128]
modules: [192, 320, 512, 768]
strides: [[1, 2, 2], [1, 1, 1], [2, 2, 2], [2, 2, 2]] # (time, height, width) of each module
rates: [2, 4]
dropout: 0.5
