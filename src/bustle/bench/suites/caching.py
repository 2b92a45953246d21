"""Video to cached RGB and flow, from an empty cache, beside OpenCV's reading, TV-L1 and JPEG writing."""

import itertools
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from hydra.core.utils import env_override

from bustle.bench.common import Row, Setting, peer, seconds
from bustle.bench.peers.loaders import FORM, write_flow_jpegs
from bustle.bench.race import faster, timed
from bustle.bench.suites.flow import opencv_tvl1
from bustle.data.cache.flow import fill_flow
from bustle.data.cache.ingest import Ingest
from bustle.data.manifest import Manifest, Sample
from bustle.support.files import cache_root
from bustle.support.parallel import cores, thread_map

_CLIPS, _FRAMES = 16, 13  # OpenCV takes about a second for each pair.


def _by_bustle(paths: Sequence[Path], scratch: Path) -> None:
    with env_override({"BUSTLE_CACHE": tempfile.mkdtemp(dir=scratch)}):
        samples = [Sample(str(path), path, "", end=_FRAMES) for path in paths]
        _, clips = Ingest(Manifest("bench", samples, [""]), [FORM]).run()
        fill_flow([clip.source for clip in clips], FORM, "cpu")


def _by_opencv(path: Path, folder: Path) -> None:
    cv2, greys = peer("cv2"), []
    cv2.setNumThreads(1)
    capture = cv2.VideoCapture(str(path), cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])
    for index in itertools.takewhile(lambda _: capture.grab(), range(_FRAMES)):
        bgr = cv2.resize(capture.retrieve()[1], (FORM.size, FORM.size), interpolation=cv2.INTER_AREA)
        cv2.imwrite(f"{folder}/rgb{index}.jpg", bgr)
        greys.append(cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY))
    for index, flow in enumerate(opencv_tvl1(np.stack(greys))):
        write_flow_jpegs(folder, index, flow)


def run(setting: Setting) -> Iterator[Row]:
    paths = setting.videos(_CLIPS, _FRAMES)
    peer("cv2")
    (home := cache_root() / "bench").mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=home) as scratch:
        ours = seconds(lambda: _by_bustle(paths, Path(scratch)))
        _, theirs = timed(lambda: list(thread_map(lambda p: _by_opencv(p, Path(tempfile.mkdtemp(dir=scratch))), paths)))
    what = f"Video to cached RGB and flow at 256×256: the first {_FRAMES} frames of {len(paths)} clips"
    yield faster(f"{what}, {cores()} threads", len(paths) * _FRAMES, "frames", ours, "OpenCV", theirs, target=25)
