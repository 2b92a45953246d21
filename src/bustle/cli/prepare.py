"""`bustle prepare`."""

from argparse import ArgumentParser, Namespace

from bustle.cli.arguments import add_data, add_overrides
from bustle.cli.request import Request
from bustle.support.files import cache_root
from bustle.sweep.config import Configs
from bustle.sweep.settings import HydraSettings


def add_arguments(parser: ArgumentParser) -> None:
    add_overrides(parser)
    add_data(parser)


def main(arguments: Namespace) -> bool:
    hydra = HydraSettings(Configs(arguments.config_dir), arguments.overrides)
    hydra.require_only("launcher", "job.name", "job.env_set", "job.env_copy")
    request = Request(arguments, hydra)
    sweep = request.sweep(request.sources())
    jobs = sweep.plan()
    sweep.fill_cache([stream for job in jobs for stream in job.streams or [job]])
    for manifest in {job.manifest.name: job.manifest for job in jobs}.values():
        simulated = "simulated " if manifest.synthetic else ""
        print(f"{manifest.name}: {len(manifest.samples):,} {simulated}clips are cached in {cache_root()}.")
    return True
