_target_: bustle.data.adapters.incidents.Incidents
camera: null # Take only this camera's recordings.
