"""The work of `bustle evaluate`, which needs PyTorch."""

import re
from argparse import Namespace
from collections.abc import Callable
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from bustle import __version__
from bustle.cli.request import Request
from bustle.data.cache.entries import key_of
from bustle.data.manifest import Manifest
from bustle.evaluation.events import AlarmRule
from bustle.report.run_report import show_run, write_run_page
from bustle.runs import alarms
from bustle.runs import evaluate as on_clips
from bustle.runs import evaluate_recordings as on_recordings
from bustle.runs.dataset import report_skipped
from bustle.runs.folder import RECORD, Run, write_json
from bustle.runs.models import finished, load_classifiers, weights_in
from bustle.runs.recorded import key_of_recordings
from bustle.runs.run_results import RunResults
from bustle.runs.store import Store, exclusive
from bustle.support.errors import BustleError
from bustle.support.formats import reading
from bustle.sweep.cell import finish


def _alarm_wishes(request: Request, run: Run) -> tuple[AlarmRule, float | None, bool]:
    """The rule, the wanted rate of false alarms, and whether the rule differs from the run's."""
    own = {key: request.choices.pop(key) for key in list(request.choices) if key.startswith(("alarm.", "false_alarms"))}
    asked = request.configs.recipe([f"{key}={','.join(values)}" for key, values in own.items()])
    changed = {f.name: getattr(asked.alarm, f.name) for f in fields(AlarmRule) if f"alarm.{f.name}" in own}
    with reading(run.folder):
        return replace(alarms.rule_of(run), **changed), asked.false_alarms_per_hour, bool(changed)


def _manifest(request: Request, run: Run) -> Manifest:
    if request.paths or request.layouts:
        manifest, *others = request.manifests(run.record["task"])
        if others:
            raise BustleError(f"--data holds {manifest.name} and {others[0].name}. Evaluate one at a time.")
        return manifest
    if request.choices:
        raise BustleError(f"evaluate takes alarm.* and false_alarms_per_hour, not '{next(iter(request.choices))}'.")
    recorded = run.rows("recordings") or run.record["task"] == "anomaly"
    with reading(run.folder):
        manifest = on_recordings.own_recordings(run) if recorded else on_clips.own_test_clips(run)
    if odd := [s.path for s in manifest.samples if s.path.exists() and not (s.path.is_file() or s.path.is_dir())]:
        raise BustleError(f"{run.folder} lists {odd[0]} as a video, which is neither a file nor a folder.")
    return manifest


def _publish(run: Run, out: Path | None, found: RunResults, write: Callable[[], None], settings: Any) -> None:
    manifest, split = found.manifest, found.split
    report_skipped(manifest.skipped)
    clips = [(clip.sample.id, clip.source, clip.sample.label) for clip in split.clips]
    identity = key_of(run.record["identity"], clips, split.scenes, key_of_recordings(manifest.watched), settings)
    stem = re.sub(r"[/\\:]|^\.", "-", manifest.name)[:60]  # The name may come from a stranger's record.
    found.folder = out = out or run.folder / "evaluations" / f"{stem}-{identity[:8]}"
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
        write()
        finish(out, record | found.record, write_run_page)
    show_run(Run(out))


def _store_rule(run: Run, store: Callable[[], dict[str, Any]]) -> None:
    with exclusive(run.folder):
        write_json(run.folder / "metrics.json", run.metrics | store())
        write_run_page(Run(run.folder))


def evaluate_run(run: Run, arguments: Namespace) -> None:
    request, run = Request(arguments), finished(run)
    weights_in(run.folder)
    rule, rate, changed = _alarm_wishes(request, run)
    trusted, elsewhere = request.configs.trusted_targets(), bool(request.paths or request.layouts)
    if rate and not (changed or elsewhere or arguments.out):
        _store_rule(run, lambda: alarms.settle(run.folder, alarms.stored_curve(run.folder), rule, rate))
        show_run(Run(run.folder))
    elif (manifest := _manifest(request, run)).recordings:
        found, passes, delay = on_recordings.evaluate(run, manifest, trusted, rate)

        def write() -> None:
            found.add_passes(passes, delay, rule, rate)
            found.write(np.zeros(len(found.scores), bool), by_frame=run.record["task"] == "anomaly")

        _publish(run, arguments.out, found, write, [vars(rule), rate])
        if rate:
            _store_rule(run, lambda: on_recordings.adopt(run, found))
    elif rate or changed:
        raise BustleError("Alarms are counted on long recordings. Pass --data with an incident sheet.")
    else:
        known = on_clips.with_classes_of(run, manifest)
        manifest, split, scores, seen = on_clips.evaluate(run, known, load_classifiers(run, trusted))
        found = RunResults(run.folder, manifest, split, scores)
        _publish(run, arguments.out, found, lambda: found.write(seen, by_frame=False), None)
    if rate:
        threshold = alarms.rule_of(run).threshold
        print(f"The run's threshold is now {threshold:.4f}, for at most {rate:g} false alarms an hour.")
