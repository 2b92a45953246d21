"""Running a grid: plan, drop what is finished, and do the rest here or through a launcher."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from bustle.data.cache.ingest import CLIPS_A_WORKER
from bustle.data.manifest import Manifest
from bustle.runs.store import Store
from bustle.support.parallel import available_memory, cores
from bustle.support.progress import quiet_libraries, say, track
from bustle.sweep.cell import Publisher, log_failure, run_job
from bustle.sweep.config import Configs
from bustle.sweep.folders import job_config
from bustle.sweep.forecast import forecast
from bustle.sweep.grid import Cell, trainings
from bustle.sweep.launch.launcher import Launcher, launch_here
from bustle.sweep.launch.worker import Ending, attempt
from bustle.sweep.plan import Job, plan
from bustle.sweep.settings import HydraSettings

JobWork = Callable[..., str]  # Like `run_job`.
_BYTES_A_WORKER = 2 << 30
_CLIPS_TO_PAY_BACK = 15_000  # Over all epochs: under a minute of training, against ten seconds to start the workers.


@dataclass(frozen=True)
class Outcome:
    cell: Cell
    folder: Path
    error: str = ""


def _one_for_each_cache(jobs: Sequence[Job]) -> list[Job]:
    alike = {job.cache_key: job for job in jobs}
    return list(alike.values())


class Sweep:
    """Cells, and the launcher that `hydra` chooses. By default they run in this process, unless they are small."""

    def __init__(self, configs: Configs, cells: Sequence[Cell], hydra: HydraSettings | None = None) -> None:
        self.cells, self.hydra = cells, hydra or HydraSettings(configs)
        self._foretold: set[str] = set()
        self._planned: tuple[Sequence[Cell], list[Job]] = ([], [])
        self._launcher: Launcher | None = None
        if self.hydra.launches:
            requested = (cell.recipe.machine for cell in cells)
            needs = max(requested, key=lambda one: (one.device != "cpu", one.devices, one.threads or 0))
            self._launcher = Launcher(self.hydra, cells[0], needs)

    def _before_work(self, cells: Sequence[Cell], manifest: Manifest, frames_cached: bool = False) -> None:
        if manifest.name in self._foretold:
            return
        self._foretold.add(manifest.name)
        here = not self._launcher or self._launcher.on_this_machine  # A login node says nothing about a cluster.
        with quiet_libraries():
            from bustle.sweep.execute import check, free_device

            for cell in cells:
                check(cell.recipe, here=here)
            if here and not manifest.synthetic:
                forecast(trainings(cells), manifest, frames_cached=frames_cached)
            if self._launcher:
                free_device()

    def plan(self, cells: Sequence[Cell] = ()) -> list[Job]:
        """The jobs of these cells, or of the sweep's own. The latest plan is kept."""
        if (cells := cells or self.cells) != self._planned[0]:
            self._planned = cells, plan(cells, self._before_work, self._launcher.spread if self._launcher else None)
        return self._planned[1]

    def fill_cache(self, jobs: Sequence[Job]) -> None:
        with quiet_libraries():
            from bustle.sweep.execute import fetch, has_stages, prepare

            for job in _one_for_each_cache(jobs):
                if self._launcher and has_stages(job.cell.recipe):
                    fetch(job.cell.recipe)
                    self._launcher.spread(partial(prepare, job), len(job.split.clips) // CLIPS_A_WORKER)
                prepare(job)

    def run(self, jobs: Sequence[Job], store: Store, publisher: Publisher, work: JobWork = run_job) -> list[Outcome]:
        """Trains and fuses what `store` lacks of these jobs, which have their folders."""
        streams = {stream.folder: stream for job in jobs for stream in job.streams or [job]}
        to_train = [job for job in streams.values() if not store.claim(job.folder, job.identity, job.ingredients)]
        retrained = {job.folder for job in to_train}
        to_fuse = [
            job
            for job in jobs
            if job.streams
            and (not store.claim(job.folder, job.identity) or any(s.folder in retrained for s in job.streams))
        ]
        if not to_train and not to_fuse:
            say("Nothing to train: all results are there already. --fresh repeats them.")
        self._get_ready(to_train)
        each = partial(work, publisher=publisher)
        errors = self._run_all("Training", to_train, each, self._launcher or self._side_by_side(to_train))
        slow = any(job.manifest.watched for job in to_fuse)  # Else fusing is over before a worker has started.
        errors |= self._run_all("Fusing", to_fuse, each, self._launcher if slow else None)
        return [Outcome(job.cell, job.folder, errors.get(job.folder, "")) for job in jobs]

    def _side_by_side(self, jobs: Sequence[Job]) -> Launcher | None:
        """joblib, for small cells on one CPU thread each, which give the same results in parallel."""
        if not self.hydra.may_choose_launcher:
            return None
        recipes = [job.cell.recipe for job in jobs]
        workers = min(cores(), len(jobs), available_memory() // _BYTES_A_WORKER)
        if workers < 2 or sum(job.cell.recipe.train.epochs * len(job.split.clips) for job in jobs) < _CLIPS_TO_PAY_BACK:
            return None
        from bustle.training.hardware import choose_device

        kinds = {(r.scale, r.machine.threads, r.machine.devices, choose_device(r.machine.device)) for r in recipes}
        if kinds - {("small", 1, 1, "cpu"), ("medium", 1, 1, "cpu")}:
            return None
        joblib = self.hydra.with_overrides("hydra/launcher=joblib", f"hydra.launcher.n_jobs={workers}")
        return Launcher(joblib, jobs[0].cell, recipes[0].machine)

    def _get_ready(self, jobs: Sequence[Job]) -> None:
        for name, manifest in {job.manifest.name: job.manifest for job in jobs}.items():
            self._before_work([job.cell for job in jobs if job.manifest.name == name], manifest, True)
        if jobs and not self._launcher:
            self.fill_cache(jobs)
        elif jobs:  # Each cell fills what it needs, and those that need the same share it out.
            from bustle.sweep.execute import fetch

            with quiet_libraries():
                for job in _one_for_each_cache(jobs):
                    fetch(job.cell.recipe)

    def _run_all(
        self, description: str, jobs: Sequence[Job], work: Callable[[Job], str], launcher: Launcher | None
    ) -> dict[Path, str]:
        """Returns what went wrong, for each folder where something did."""
        errors, works, hydra = {}, [partial(work, job) for job in jobs], self.hydra
        # A single run is inside its Hydra job already.
        configs = [job_config(hydra, job.cell, job.folder) for job in jobs if launcher or hydra.multirun]
        with track(description, len(jobs)) as advance:

            def tell(number: int, ending: Ending) -> None:
                job, outcome = jobs[number], ending.summary
                if ending.error:
                    errors[job.folder], outcome = ending.error, f"FAILED. {ending.error}"
                    with suppress(OSError):  # The disk may be full.
                        outcome += f" See {log_failure(job, ending.details)}"
                advance(f"{job.cell.name}: {outcome}")

            if launcher and works:
                launcher.run(works, tell, configs)
            else:
                for n, one in enumerate(works):
                    tell(n, launch_here(hydra, one, configs[n], n) if configs else attempt(one, logs=hydra.logs))
        return errors
