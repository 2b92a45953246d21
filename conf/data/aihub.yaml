_target_: bustle.data.adapters.aihub.AIHub
actions: [pushing, pulling, kicking, punching, throwing, piercing, threaten]
label: violence # What those actions are called.
piece_frames: 60 # The longest piece that is cut.
clearance_frames: 30 # Normal pieces keep this far from any action.
