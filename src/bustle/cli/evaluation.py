"""The work of `bustle evaluate`, which needs PyTorch."""

import re
from argparse import Namespace
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from bustle import __version__
from bustle.cli.request import Request
from bustle.data.cache.entries import key_of
from bustle.data.manifest import NORMAL, Manifest
from bustle.data.normal import Decided, is_among, normal_among
from bustle.data.views import Views
from bustle.evaluation.results import RunResults
from bustle.report.run_report import show_run, write_run_page
from bustle.runs import alarms
from bustle.runs import evaluate as on_clips
from bustle.runs import evaluate_recordings as on_recordings
from bustle.runs.folder import RECORD, Run
from bustle.runs.models import StoredModel
from bustle.runs.store import Store, exclusive
from bustle.runs.writing import write_alarms, write_results
from bustle.support.errors import BustleError
from bustle.support.formats import reading, write_json
from bustle.sweep.cell import finish
from bustle.tasks.dataset import report_skipped
from bustle.tasks.recordings import key_of_recordings


def _asked_alarm(request: Request, run: Run) -> tuple[alarms.Alarm, float | None, set[str]]:
    """Take the overrides of the alarm out of a request. Gives the rule, the wanted rate, and the keys that were set."""
    keys = [key for key in request.choices if key.lstrip("+").startswith(("alarm.", "false_alarms", "normal"))]
    asked = request.configs.recipe([f"{key}={','.join(request.choices.pop(key))}" for key in keys])
    changed = {key.lstrip("+") for key in keys} - {"false_alarms_per_hour"}
    if asked.false_alarms_per_hour and "alarm.threshold" in changed:
        raise BustleError("alarm.threshold would have no effect: false_alarms_per_hour sets it. Leave it out.")
    labels = [name for name in asked.normal or [] if not is_among(name, run.classes)]  # The data must have these.
    return alarms.changed_rule(run, asked, changed, labels), asked.false_alarms_per_hour, changed


def _asked_views(request: Request) -> dict[str, int]:
    """Take the overrides of `test` out of a request. Gives the counts that were set, by name."""
    keys = [key for key in request.choices if key.lstrip("+").startswith("test.")]
    for key in (key for key in keys if len(request.choices[key]) > 1):
        raise BustleError(f"evaluate takes one value of {key} at a time.")
    asked = request.configs.recipe([f"{key}={request.choices.pop(key)[0]}" for key in keys]).test
    return {name: getattr(asked, name) for name in (key.partition(".")[2] for key in keys)}


def _views(model: StoredModel, manifest: Manifest, asked: dict[str, int]) -> Views:
    """The run's own, but for what the user asks."""
    views = replace(model.run.views, **asked)
    unused = model.task.unused_views(views, model.weights, manifest)
    for key in sorted(unused.keys() & {f"test.{name}" for name in asked}):
        raise BustleError(f"{key} would have no effect: {unused[key]}. Leave it out.")
    return views.without(unused)


def _manifest(request: Request, model: StoredModel, normal: Sequence[str] | None) -> Manifest:
    """The data that the user names, or else the run's own held-out footage."""
    run = model.run
    if request.paths or request.layouts:
        manifest, *others = request.manifests(model.task.name, normal)
        if others:
            raise BustleError(f"--data holds {manifest.name} and {others[0].name}. Evaluate one at a time.")
        return manifest
    if request.choices:
        raise BustleError(
            f"evaluate takes test.*, normal, alarm.* and false_alarms_per_hour, not '{next(iter(request.choices))}'."
        )
    recorded = run.rows("recordings") or model.task.by_frame
    with reading(run.folder):
        manifest = on_recordings.own_recordings(run, normal) if recorded else on_clips.own_test_clips(run)
    if odd := [s.path for s in manifest.samples if s.path.exists() and not (s.path.is_file() or s.path.is_dir())]:
        raise BustleError(f"{run.folder} lists {odd[0]} as a video, which is neither a file nor a folder.")
    return manifest


def _publish(run: Run, out: Path | None, found: RunResults, write: Callable[[Path], None], settings: Any) -> Path:
    """Write an evaluation into its folder, show it, and return the folder."""
    manifest, split = found.manifest, found.split
    report_skipped(manifest.skipped)
    clips = [(clip.sample.id, clip.source, clip.sample.label) for clip in split.clips]
    identity = key_of(run.record["identity"], clips, split.scenes, key_of_recordings(manifest.watched), settings)
    stem = re.sub(r"[/\\:]|^\.", "-", manifest.name)[:60]  # The name may come from a stranger's record.
    out = out or run.folder / "evaluations" / f"{stem}-{identity[:8]}"
    notes = [f"The run '{run.record['name']}', trained on {run.record['dataset']}.", *manifest.notes]
    if run.metrics["synthetic"]:
        notes.insert(1, "It was trained on simulated footage.")
    record = {name: run.record[name] for name in ("format", "name", "task")} | {
        "bustle": __version__,
        "identity": identity,
        "finished": False,
        "dataset": manifest.name,
        "classes": list(manifest.classes),
        "crops": manifest.crops,
        "notes": list(dict.fromkeys([*notes, *split.notes])),
    }
    facts = {"n_skipped": len(manifest.skipped), "protocol": run.metrics["protocol"], "synthetic": manifest.synthetic}
    found.metrics |= facts
    with exclusive(out):
        Store(out, out, fresh=False).claim(out, identity)
        write_json(out / RECORD, record)
        write(out)
        finish(out, record | found.record, write_run_page)
    show_run(Run(out))
    return out


def _store_rule(run: Run, store: Callable[[], dict[str, Any]]) -> None:
    with exclusive(run.folder):
        write_json(run.folder / "metrics.json", run.metrics | store())
        write_run_page(Run(run.folder))


def _on_recordings(
    model: StoredModel, manifest: Manifest, rule: alarms.Alarm, rate: float | None, out: Path | None
) -> None:
    found, passes, delay = on_recordings.evaluate(model, manifest, rule.normal, rate)

    def write(folder: Path) -> None:
        write_alarms(folder, found, passes, delay, rule, rate)
        write_results(folder, found, np.zeros(len(found.scores), bool), by_frame=model.task.by_frame)

    folder = _publish(model.run, out, found, write, [vars(rule), rate])
    if rate:
        _store_rule(model.run, lambda: on_recordings.adopt(model.run, folder))


def _on_clips(model: StoredModel, manifest: Manifest, rule: alarms.Alarm, views: Views, out: Path | None) -> None:
    found, seen = on_clips.evaluate(model, on_clips.with_classes_of(model.run, manifest), views)
    found.manifest = replace(found.manifest, notes=[*found.manifest.notes, *on_clips.alarms_on_clips(found, rule)])
    _publish(
        model.run,
        out,
        found,
        lambda folder: write_results(folder, found, seen, by_frame=False),
        vars(rule) | views.record(),
    )


def _tell_threshold(run: Run, rate: float) -> None:
    print(f"The run's threshold is now {alarms.rule_of(run).threshold:.4f}, for at most {rate:g} false alarms an hour.")


def evaluate_run(run: Run, arguments: Namespace) -> None:
    request = Request(arguments)
    model = StoredModel.of(run, request.configs.tasks(), request.configs.trusted_targets())
    rule, rate, changed = _asked_alarm(request, run)
    counts = _asked_views(request)
    normal = None if rule.normal is None else Decided(rule.normal, [c for c in run.classes if c not in rule.normal])
    if rate and not (changed or counts or request.paths or request.layouts or request.choices or arguments.out):
        _store_rule(run, lambda: alarms.settle(run.folder, alarms.stored_curve(run.folder), rule, rate))
        show_run(Run(run.folder))
        return _tell_threshold(run, rate)
    manifest = _manifest(request, model, normal)
    views = _views(model, manifest, counts)
    if "normal" in changed:
        known = {NORMAL, *run.classes, *(alarms.rule_of(run).normal or []), *manifest.classes, *manifest.normal_labels}
        normal_among(sorted(known), rule.normal)
    if manifest.recordings:
        _on_recordings(model, manifest, rule, rate, arguments.out)
    elif rate or changed - {"normal"}:
        raise BustleError("Alarms are counted on long recordings. Pass --data with an incident sheet.")
    else:
        _on_clips(model, manifest, rule, views, arguments.out)
    if rate:
        _tell_threshold(run, rate)
