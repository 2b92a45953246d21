"""Loading the models in a run folder."""

from collections import defaultdict
from collections.abc import Collection
from contextlib import AbstractContextManager
from pathlib import Path

from hydra.errors import HydraException
from omegaconf.errors import OmegaConfBaseException
from safetensors import SafetensorError

from bustle.data.normal import sounds_normal
from bustle.evaluation.scoring import StreamScorer
from bustle.people.detector import Detector as PersonDetector
from bustle.runs.folder import Run
from bustle.support.errors import BustleError
from bustle.support.formats import reading
from bustle.tasks.anomaly.detector import Detector
from bustle.tasks.anomaly.scorer import VectorScorer
from bustle.tasks.anomaly.vectors import VectorModelSpec
from bustle.tasks.clip.scorer import ClipScorer
from bustle.tasks.group.model_spec import GroupModelSpec
from bustle.tasks.group.scorer import GroupScorer
from bustle.training.classifier import Classifier
from bustle.training.weights import read_header


def weights_file(folder: Path, modality: str, fold: int) -> Path:
    return folder / "weights" / f"{modality}-fold{fold}.safetensors"


def weights_in(folder: Path) -> dict[int, list[Path]]:
    """Each fold's files: one, or for two-stream two."""
    folds = defaultdict(list)
    for file in sorted((folder / "weights").glob("[!.]*-fold*.safetensors")):
        with reading(file):
            folds[int(file.stem.rpartition("fold")[2])].append(file)
    if not folds:
        raise BustleError(f"{folder} has no weights.")
    return dict(folds)


def finished(run: Run) -> Run:
    with reading(run.folder):
        if not run.finished:
            raise BustleError(f"{run.folder} is not finished, or has lost files. Repeat the command that trained it.")
        run.metrics["synthetic"], run.record["task"], run.record["dataset"], run.classes
    return run


def _building(folder: Path) -> AbstractContextManager[None]:
    return reading(folder / "weights", RuntimeError, SafetensorError, HydraException, OmegaConfBaseException)


def load_classifiers(run: Run, trusted_targets: Collection[str]) -> dict[int, list[Classifier]]:
    with _building(run.folder):
        return {
            fold: [Classifier.load(file, read_header(file, trusted_targets)) for file in files]
            for fold, files in weights_in(finished(run).folder).items()
        }


def scorer_of(
    folder: Path,
    trusted_targets: Collection[str],
    device: str,
    *,
    fold: int | None = None,
    people: PersonDetector | None = None,
) -> StreamScorer:
    """With no `fold`, the mean of all folds' networks."""
    files = [file for own, files in weights_in(folder).items() if fold in {None, own} for file in files]
    headers = [read_header(file, trusted_targets) for file in files]
    with _building(folder):
        if "calibration" in headers[0]:
            return Detector.load(files[0], headers[0], device)
        classifiers = list(map(Classifier.load, files, headers))
    if isinstance(classifiers[0].model_spec, GroupModelSpec):
        return GroupScorer(classifiers, device, people)
    scorer = (VectorScorer if isinstance(classifiers[0].model_spec, VectorModelSpec) else ClipScorer)(
        classifiers, device
    )
    scorer.normal = [index for index, name in enumerate(scorer.classes) if sounds_normal(name)]
    return scorer
