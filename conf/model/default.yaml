# A linear classifier over frozen features. recipe/ has the rest, for each task.
_target_: bustle.models.views.LinearOverViews
