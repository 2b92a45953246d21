import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from footage import clips_of, save, sliding

from bustle.data.cache import flow as flow_stage
from bustle.data.cache import flow_codec
from bustle.data.datasets import CachedClips
from bustle.data.preprocessing import Preprocessing
from bustle.data.simulator.camera import film
from bustle.flow import _gpu, tvl1

needs_gpu = pytest.mark.skipif(not _gpu.available(), reason="needs a CUDA GPU and numba-cuda")


def test_the_kernel_equals_the_cpus_in_the_simulator():
    pytest.importorskip("numba.cuda")
    script, environment = Path(__file__).with_name("simulate_tvl1.py"), os.environ | {"NUMBA_ENABLE_CUDASIM": "1"}
    environment["NUMBA_CPU_NAME"] = "generic"  # Without AVX, the CPU's quotients and roots are exact too.
    printed = subprocess.run([sys.executable, script], env=environment, stdout=subprocess.PIPE, check=True).stdout
    assert all(gap < 1e-4 for gap in json.loads(printed))


@pytest.mark.parametrize(
    ("shape", "choice", "present", "on_gpu"),
    [
        ((40, 256, 256), {}, True, True),
        ((40, 256, 256), {}, False, False),
        ((40, 256, 256), {"threads": 1}, True, False),
        ((40, 256, 256), {"gpu": False}, True, False),
        ((40, 32, 32), {}, True, False),
        ((3, 1080, 1920), {}, True, False),
    ],
)
def test_the_gpu_gets_only_work_that_is_worth_it(monkeypatch, shape, choice, present, on_gpu):
    monkeypatch.setattr(_gpu, "available", lambda: present)
    monkeypatch.setattr(_gpu, "tvl1", lambda *_: None)
    monkeypatch.setattr("bustle.flow._tvl1.thread_map", lambda *_: [])
    assert (tvl1(np.zeros(shape, np.uint8), **choice) is None) == on_gpu


@needs_gpu
@pytest.mark.parametrize(("height", "width"), [(128, 110), (37, 128), (1, 1), (9, 1100)])
def test_the_gpu_agrees_with_the_cpu(height, width):
    frames = np.tile(film(seed=0, scene=1, behaviour=3, frames=4, size=128)[..., 1], 9)[:, :height, :width]
    assert np.linalg.norm(tvl1(frames, gpu=True) - tvl1(frames, gpu=False), axis=-1).mean() < 0.05


@needs_gpu
def test_a_pairs_flow_does_not_depend_on_its_batch():
    frames = np.random.default_rng(0).integers(256, size=(150, 40, 50), dtype=np.uint8)
    assert np.array_equal(tvl1(frames, gpu=True)[127:130], tvl1(frames[127:131], gpu=True))
    assert tvl1(frames[:1], gpu=True).shape == (0, 40, 50, 2)


@needs_gpu
def test_the_flow_stage_finds_a_known_motion_on_the_gpu(tmp_path, monkeypatch):
    form = Preprocessing(size=192, frames=69, crop=128)
    save(tmp_path / "data/a/a.mp4", sliding(0, dx=2, dy=1, frames=70, height=192, width=192))
    save(tmp_path / "data/b/b.mp4", sliding(1, frames=2))
    sources = [clips_of(tmp_path / "data", [form])[0].source]
    monkeypatch.setattr("bustle.flow._tvl1._refine", None)
    flow_stage.fill_flow(sources, form)
    codes = CachedClips(sources, [0], form, "flow").__getitems__([(0, None)])[0][0].numpy()
    assert flow_codec.to_pixels(codes).mean((1, 2)) == pytest.approx(np.tile([2, 1], (69, 1)), abs=0.05)
