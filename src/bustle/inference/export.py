"""Writing a model as ONNX, but only if ONNX Runtime then agrees with PyTorch."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np
import onnxruntime
import torch

from bustle import __version__
from bustle.inference.model import Model
from bustle.support.errors import BustleError
from bustle.support.files import atomic

TOLERANCE = 1e-3
_INPUTS = {"frames", "flow", "extent"}


@torch.no_grad()
def export(model: Model, path: Path, videos: Sequence[Path]) -> float:
    """Gives the largest difference from PyTorch on those videos."""
    graph = model.task.graph(model.scorer).eval()
    examples = [graph.example(video) for video in videos]
    names = list(examples[0].inputs)
    try:
        program = torch.onnx.export(
            graph, (), kwargs=examples[0].inputs, input_names=names, output_names=[graph.output], verbose=False
        )
    except torch.onnx.OnnxExporterError as error:
        raise BustleError(
            f"This model has no ONNX form: {str(error.__cause__ or error).strip().splitlines()[0]}"
        ) from error
    assert program
    about = {name: value for name, value in graph.about().items() if name in names or name not in _INPUTS}
    stored = {"classes": list(model.classes), "preprocessing": about, "alarm": asdict(model.rule)}
    stored |= {"trained_on_simulated_footage": model.run.metrics["synthetic"], "bustle": __version__}
    program.model.metadata_props.update({name: json.dumps(value, ensure_ascii=False) for name, value in stored.items()})
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # They hold stack traces, with this machine's paths.

    with atomic(path) as partial:
        program.save(partial, external_data=False)
        session = onnxruntime.InferenceSession(partial, providers=["CPUExecutionProvider"])
        gaps = []
        for example in examples:
            (found,) = session.run(None, {name: value.numpy() for name, value in example.inputs.items()})
            gaps.append(np.abs(found - example.expected) / np.maximum(np.abs(example.expected), 1))
        if not (gap := float(np.max(gaps))) <= TOLERANCE:
            raise BustleError(f"ONNX Runtime differs from PyTorch by {gap:.2g}, so nothing was written.")
    return gap
