"""A network layer by layer, read from a run's weights and one pass through them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from bustle.report.results import Results
from bustle.report.tables.text import TextTable
from bustle.runs.models import StoredModel
from bustle.sweep.config import Configs
from bustle.tasks.clip.task import ClipTask

if TYPE_CHECKING:
    from torch import nn

_HEADER = ("layer", "kernel", "stride", "output", "parameters", "with running statistics")
_CAPTION = (
    "The network as trained here, in the order of one pass. Outputs start with their channels. "
    "The last column is Keras's count, which adds each batch norm's mean and variance."
)


def _sides(sides: int | Sequence[int] | None) -> str:
    return "" if sides is None else str(sides) if isinstance(sides, int) else "×".join(map(str, sides))


def _counts(module: "nn.Module", *, recurse: bool) -> list[str]:
    parameters = sum(values.numel() for values in module.parameters(recurse))
    running = sum(values.numel() for name, values in module.named_buffers(recurse=recurse) if "running_" in name)
    return [f"{parameters:,}", f"{parameters + running:,}"]


def layer_rows(network: "nn.Module", input_shape: Sequence[int]) -> list[list[str]]:
    """The input, each layer as it is called, and the total."""
    import torch

    rows = [["input", "", "", _sides(input_shape), "", ""]]

    def note(layer: "nn.Module", inputs: object, output: Any) -> None:
        window = [_sides(getattr(layer, name, None)) for name in ("kernel_size", "stride")]
        shape = _sides(output.shape[1:]) if isinstance(output, torch.Tensor) else ""
        rows.append([type(layer).__name__, *window, shape, *_counts(layer, recurse=False)])

    def is_layer(module: "nn.Module") -> bool:
        is_leaf = not any(True for _ in module.children()) and not isinstance(module, torch.nn.Identity)
        return is_leaf or bool(list(module.parameters(recurse=False)))

    hooks = [layer.register_forward_hook(note) for layer in filter(is_layer, network.modules())]
    with torch.no_grad():
        network.eval()(torch.zeros(1, *input_shape))
    for hook in hooks:
        hook.remove()
    return [*rows, ["total", "", "", "", *_counts(network, recurse=True)]]


def layer_tables(results: Results, configs: Configs) -> list[TextTable]:
    """One for each network that the cells have, if the experiment gives them a title."""
    tables: dict[str, TextTable] = {}
    for cell, run in results.finished if results.experiment.layers else []:
        stored = StoredModel.of(run, configs.tasks(), configs.trusted_targets())
        weights = replace(stored.weights, fold=0)
        if not isinstance(stored.task, ClipTask) or "input_shape" not in weights.header:
            continue  # Not a network, as an anomaly detector is not.
        if (key := repr([weights.header[name] for name in ("model", "input_shape", "classes")])) in tables:
            continue
        classifier = stored.task.classifiers(weights)[0]
        rows = layer_rows(classifier.model_spec.head(classifier.network), classifier.input_shape)
        frozen = " Its input is the features of a frozen encoder." * bool(classifier.model_spec.encoder)
        name = results.name(cell, without=("loss", "seed", "protocol"))
        tables[key] = TextTable(f"{results.experiment.layers} ({name})", _HEADER, rows, 4, _CAPTION + frozen)
    return list(tables.values())
