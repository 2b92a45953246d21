_target_: bustle.data.adapters.subway.Subway
gate: entrance
normal_minutes: 15 # The start, which is learned from.
