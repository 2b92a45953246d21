_target_: bustle.data.adapters.subway.Subway
gate: exit
normal_minutes: 5 # The start, which is learned from.
