_target_: bustle.people.yolo.Yolo
path: null # An ONNX file. null downloads YOLOX-nano.
person: 0 # The index of that class.
