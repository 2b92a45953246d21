"""Which options each kind of anomaly model has no use for."""

from bustle.data.manifest import Manifest
from bustle.tasks.anomaly.settings import AnomalyRecipe

_FITTING = ("train", "optimizer", "scheduler", "trainer", "callbacks", "debug")
_CLASSIFYING = (
    "loss",
    "clip",
    "pretrained",
    "kinetics",
    "train.balance",
    "train.layer_decay",
    "anomaly.search",
    "anomaly.image",
)
_STEPPING = tuple(f"machine.{name}" for name in ("devices", "precision", "workers", "step_batch", "compile"))


def unused_options(recipe: AnomalyRecipe, manifest: Manifest, usual: dict[str, str]) -> dict[str, str]:
    augmented = ["augment", "clip.augment"] * bool(recipe.augmentations or recipe.clip.augment)
    unused = usual | dict.fromkeys(["windows", "encoder", *augmented], "task=anomaly scores single frames, as they are")
    if manifest.samples[0].path.is_dir():
        unused["anomaly.fps"] = "folders of images have no clock, so every frame is taken"
    if recipe.anomaly.supervised:
        unused.pop("protocol", None)  # Its frames can be dealt at random, as the paper's are.
        if recipe.anomaly.search or (recipe.folds == 1 and recipe.protocol == "paper"):
            unused.pop("split.test", None)
        form = recipe.clip
        idle = ["clip.fps", "clip.frames", "clip.keep", "clip.segments", "clip.aspect", "clip.mean", "clip.std"]
        idle += ["clip.crop"] * (form.crop != form.size)
        unused |= dict.fromkeys(idle, "this model is given one whole image of motion vectors")
        return unused | dict.fromkeys(["anomaly.smoothing", "anomaly.false_alarm_share"], "this model is supervised")
    unused |= dict.fromkeys(
        [*_CLASSIFYING, *_STEPPING], "this model learns from normal footage, and trains no classifier"
    )
    if "split.val" in usual:
        unused["split.seed"] = usual["split.val"]
    if recipe.model["_target_"].endswith(".Places"):
        unused |= dict.fromkeys(_FITTING, "this model counts what is normal, and takes no gradient steps")
    return unused
