_target_: bustle.data.adapters.incidents.Incidents
camera: null # Take only this camera's recordings.
unit: null # Of times whose header names none: seconds, ms, minutes, hours, frames, m:ss, h:mm or m.ss.
