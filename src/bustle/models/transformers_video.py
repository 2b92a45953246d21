"""The video classifiers of transformers, and X-CLIP's video tower under a linear layer."""

from pathlib import Path
from typing import Any

from torch import Tensor, nn

from bustle.models.hub import XCLIP, settings_of, transformers
from bustle.models.layers import start_undecided
from bustle.support.errors import BustleError, unknown

# Weights of the right shapes can still be another network's, if they differ in these.
_NOT_IN_SHAPES = (
    *("model_type", "num_hidden_layers", "num_attention_heads", "mit_num_attention_heads"),
    *("hidden_act", "layer_norm_eps", "attention_type", "use_mean_pooling"),
)
_TEXT_SIDE = (
    *("text_model", "text_projection", "logit_scale"),
    *("prompts_generator", "prompts_visual_layernorm", "prompts_visual_projection"),
)
_FRAMES, _SIDE = ("num_frames", "frames_per_clip"), ("image_size", "crop_size")


def _config(model_type: str, settings: dict[str, Any], **more: Any) -> Any:
    if model_type != XCLIP:
        return transformers().AutoConfig.for_model(model_type, **settings, **more)
    vision = dict(settings)
    own = {"projection_dim": vision.pop("projection_dim")} if "projection_dim" in vision else {}
    no_text = {"num_hidden_layers": 0, "hidden_size": 8, "num_attention_heads": 1}
    return transformers().XCLIPConfig(text_config=no_text, vision_config=vision, prompt_layers=0, **own)


def _checked_config(settings: dict[str, Any], clip_shape: tuple[int, int, int], classes: int) -> Any:
    """Only the network's own settings pass. The library's general ones can name code to download."""
    from transformers.models.auto.modeling_auto import MODEL_FOR_VIDEO_CLASSIFICATION_MAPPING_NAMES as classifiers

    settings, (frames, side, _) = dict(settings), clip_shape
    if (model_type := settings.pop("model_type", None)) not in {XCLIP, *classifiers}:
        raise unknown("kind of video classifier", str(model_type), [XCLIP, *classifiers])
    known = settings_of(_config(model_type, {}))
    for name in settings.keys() - known.keys():
        raise unknown("option", f"model.{name}", [f"model.{own}" for own in known])
    shape = dict.fromkeys(_FRAMES, frames) | dict.fromkeys(_SIDE, side)
    return _config(model_type, settings | {name: shape[name] for name in shape if name in known}, num_labels=classes)


class VideoClassifier(nn.Module):
    """`config` holds the settings published under `name`, and `changes` go over them. Nothing is downloaded."""

    def __init__(
        self,
        *,
        classes: int,
        clip_shape: tuple[int, int, int],
        name: str | None = None,
        config: dict[str, Any] | None = None,
        **changes: Any,
    ) -> None:
        super().__init__()
        library = transformers()
        for key in changes.keys() & {*_FRAMES, *_SIDE}:
            raise BustleError(f"model.{key} follows from clip.frames and clip.crop. Set those.")
        own = _checked_config((config or {}) | changes, clip_shape, classes)
        self._is_xclip = own.model_type == XCLIP
        if self._is_xclip:
            self.model = _without_text(library.XCLIPModel(own))
            self.model.classifier = nn.Linear(own.projection_dim, classes)
        else:
            self.model = library.AutoModelForVideoClassification.from_config(own)
        if predictor := getattr(self.model.base_model, "predictor", None):  # V-JEPA's, which only pretraining runs.
            predictor.requires_grad_(False)
        start_undecided(self.model.classifier)

    def forward(self, clips: Tensor) -> Tensor:
        frames = clips.transpose(1, 2)
        if self._is_xclip:
            return self.model.classifier(self.model.get_video_features(frames).pooler_output)
        return self.model(frames).logits

    def published_state(self, folder: Path) -> dict[str, Tensor]:
        """The weights in a folder that transformers saved, under this module's names."""
        ours, theirs = map(settings_of, (self.model.config, transformers().AutoConfig.from_pretrained(folder)))
        for key in (key for key in _NOT_IN_SHAPES if ours.get(key) != theirs.get(key)):
            raise BustleError(
                f"{folder} does not fit this model: its {key} is {theirs.get(key)}, not {ours.get(key)}. "
                "The makers' weights need scale=paper, and any others model=transformers model.name=NAME."
            )
        # The library renames the weights of its earlier versions as it loads them.
        source, report = type(self.model).from_pretrained(
            folder, config=self.model.config, ignore_mismatched_sizes=True, output_loading_info=True
        )
        made_up = {*report["missing_keys"], *(key for key, *_ in report["mismatched_keys"])}
        state = (_without_text(source) if self._is_xclip else source).state_dict()
        return {f"model.{name}": tensor for name, tensor in state.items() if name not in made_up}


def _without_text(xclip: Any) -> Any:
    for name in _TEXT_SIDE:
        delattr(xclip, name)
    for name in ("encoder", "post_layernorm"):  # Layer-wise rates need the parameters in the order of their use.
        part = getattr(xclip.vision_model, name)
        delattr(xclip.vision_model, name)
        setattr(xclip.vision_model, name, part)
    return xclip
