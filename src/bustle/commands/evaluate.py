"""`bustle evaluate`."""

from argparse import Namespace

from bustle import __version__
from bustle.commands.request import Request
from bustle.data.cache import key_of
from bustle.errors import BustleError
from bustle.report.run_report import show_run, write_run_page
from bustle.runs import evaluate as evaluation
from bustle.runs import results
from bustle.runs.dataset import report_skipped
from bustle.runs.folder import RECORD, Run, write_json
from bustle.runs.store import RUN_ENTRIES, Store, exclusive, require_ours
from bustle.runs.sweep import finish, quiet_libraries
from bustle.tasks.group.blueprint import GroupBlueprint


def evaluate(arguments: Namespace) -> bool:
    request, run = Request(arguments), Run(arguments.run)
    if arguments.out:
        require_ours(arguments.out, RECORD, RUN_ENTRIES)
    with quiet_libraries():
        folds = evaluation.load_classifiers(run, request.configs.trusted_targets())
        if request.paths or request.layouts:
            manifest, *others = request.manifests(
                "group" if isinstance(folds[0][0].blueprint, GroupBlueprint) else "clip"
            )
            if others:
                raise BustleError(f"--data holds {manifest.name} and {others[0].name}. Evaluate one at a time.")
            manifest = evaluation.with_classes_of(run, manifest)
        else:
            manifest = evaluation.own_test_clips(run)
        manifest, split, scores, seen = evaluation.evaluate(run, manifest, folds)
    report_skipped(manifest.skipped)

    clips = [(clip.sample.id, clip.source, clip.sample.label) for clip in split.clips]
    identity = key_of(run.record["identity"], clips, split.scenes)
    out = arguments.out or run.folder / "evaluations" / f"{manifest.name}-{identity[:8]}"
    if out == run.folder:
        raise BustleError("--out is the run's own folder. Choose another, or leave it out.")
    notes = [f"The run '{run.record['name']}', trained on {run.record['dataset']}.", *manifest.notes]
    if run.metrics["synthetic"]:
        notes.insert(1, "It was trained on simulated footage.")
    record = {name: run.record[name] for name in ("format", "name", "classes")} | {
        "bustle": __version__,
        "identity": identity,
        "finished": False,
        "dataset": manifest.name,
        "crops": manifest.crops,
        "notes": list(dict.fromkeys([*notes, *split.notes])),
    }
    facts = {"n_skipped": len(manifest.skipped), "protocol": run.metrics["protocol"], "synthetic": manifest.synthetic}
    with exclusive(out), quiet_libraries():
        Store(out, out, fresh=False).claim(out, identity)
        write_json(out / RECORD, record)
        results.write_split(out, split, manifest)
        results.write_scores(out, split, run.classes, scores, seen, facts)
        finish(out, record, write_run_page)
    show_run(Run(out))
    return True
