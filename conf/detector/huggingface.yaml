_target_: bustle.people.hugging_face.HuggingFaceDetector
name: facebook/detr-resnet-50
person: person
