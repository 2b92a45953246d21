"""kill -9 at random moments of a real sweep. BUSTLE_TEST_KILLS says how often."""

import itertools
import os
import random
import shutil
import signal
import time
from collections import Counter
from functools import wraps

import pytest
from footage import TINY, moving_dataset
from processes import exit_code, forked, names_in, predictions_in

from bustle.cli import grid
from bustle.data.cache.ingest import Ingest
from bustle.sweep import cell, execute
from bustle.tasks.clip import fit as clip_fit
from bustle.training import fit
from bustle.training import model_spec as clip
from bustle.training.checkpoints import Checkpoints
from bustle.training.module import ClipClassifier

KILLS = int(os.environ.get("BUSTLE_TEST_KILLS", "4"))
PHASES = {
    "caching": [(Ingest, "run"), (clip, "fill_flow")],
    "training": [(fit, "run_epochs")],
    "checkpointing": [(Checkpoints, "save_checkpoint")],
    "reporting": [
        (clip_fit, "write_gallery"),
        (execute, "write_results"),
        (cell, "finish"),
        (grid, "publish_grid"),
    ],
}


def tell_phases(pipe):
    """Make this process write a line to the pipe whenever it changes its phase, or starts an epoch."""
    stack = ["between"]

    def tell(word):
        os.write(pipe, f"{word} {time.monotonic()}\n".encode())

    def telling(phase, function):
        @wraps(function)
        def told(*arguments, **options):
            stack.append(phase)
            tell(phase)
            try:
                return function(*arguments, **options)
            finally:
                stack.pop()
                tell(stack[-1])

        return told

    for phase, places in PHASES.items():
        for owner, name in places:
            setattr(owner, name, telling(phase, getattr(owner, name)))
    start = ClipClassifier.on_train_epoch_start
    ClipClassifier.on_train_epoch_start = lambda module: tell("epoch") or start(module)


def run(words, home, kill_at=None):
    """Returns its phases with their starts, and its number of epochs. `kill_at`: a phase's number, and a delay."""
    (home / "tmp").mkdir(parents=True, exist_ok=True)
    reading, writing = os.pipe()

    def before():
        os.environ.update(BUSTLE_CACHE=str(home / "cache"), TMPDIR=str(home / "tmp"))
        tell_phases(writing)

    process = forked([*words, "--out", home / "out"], home / "log", before)
    os.close(writing)
    phases, epochs = [], 0
    with os.fdopen(reading) as lines:
        for word, interval in map(str.split, lines):
            if word == "epoch":
                epochs += 1
                continue
            phases.append((word, float(interval)))
            if kill_at and len(phases) == kill_at[0] + 1:
                time.sleep(max(float(interval) + kill_at[1] - time.monotonic(), 0))
                os.kill(process.pid, signal.SIGKILL)
    code = exit_code(process)
    assert code in ((-signal.SIGKILL, 0) if kill_at else (0,)), (home / "log").read_text()
    return phases if code or not kill_at else [], epochs  # It was over before the kill.


def leftovers(home):
    return [name for name in names_in(home) if not name.startswith("cache/locks/") or "commands" in name]


@pytest.mark.slow
def test_after_a_kill_the_same_command_gives_the_same_predictions_and_loses_at_most_an_epoch(bustle, tmp_path):
    data = moving_dataset(tmp_path / "data", scenes=5)
    words = ["train", "-m", "--data", data, *TINY, "model=aim", "modality=two_stream", "train.epochs=3"]
    bustle(*words, "--out", tmp_path / "first")  # The forks then find every library loaded.
    phases, all_epochs = run(words, calm := tmp_path / "calm")
    expected = predictions_in(calm / "out")
    assert (len(expected), all_epochs) == (3, 6)
    lengths = [later - start for (_, start), (_, later) in itertools.pairwise(phases)]

    rng, hit = random.Random(0), Counter()
    while hit.total() < KILLS:
        phase = min(PHASES, key=hit.__getitem__)  # A kill may land just outside the phase that it was aimed at.
        weights = [length * (name == phase) for (name, _), length in zip(phases, lengths, strict=False)]
        (chosen,) = rng.choices(range(len(lengths)), weights)
        shutil.rmtree(home := tmp_path / "killed", ignore_errors=True)
        reached, before = run(words, home, (chosen, rng.random() * lengths[chosen]))
        _, after = run(words, home)
        hit.update(name for name, _ in reached[-1:])
        assert predictions_in(home / "out") == expected, reached
        assert all_epochs <= before + after <= all_epochs + 1, reached
        assert (home / "out/report.html").stat().st_size == pytest.approx(
            (calm / "out/report.html").stat().st_size, 0.05
        )
        assert leftovers(home) == leftovers(calm), reached
    print(f"Kills by phase: {dict(hit)}")
