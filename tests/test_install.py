"""What Bustle does as an installed package: what it ships, where it writes, and that it sends nothing."""

import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from footage import TINY
from frozen import SMALLEST

ROOT = Path(__file__).parents[1]
pytestmark = pytest.mark.slow


def isolated(*command, **environment):
    """In namespaces with no network. Skips where a user may not make them."""
    prefix = ["unshare", "--map-root-user", "--net", "--mount"]
    if not shutil.which("unshare") or subprocess.run([*prefix, "true"], check=False).returncode:
        pytest.skip("needs user namespaces")
    # Without what a test or CI has set, since libraries keep quiet when they see that.
    kept = {name: os.environ[name] for name in ("PATH", "PYTHONPATH", "BUSTLE_CACHE") if name in os.environ}
    done = subprocess.run([*prefix, *map(str, command)], env=kept | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")
def test_with_default_settings_no_process_opens_a_network_socket(footage, tmp_path):
    options = [word for word in (*TINY, *SMALLEST) if not word.startswith("wandb")]
    script = f"""
import bustle
from bustle.cli import main
assert not main(["train", "--data", {str(footage)!r}, "--out", "run", *{options!r}])
clip = {str(footage / "down/s0_0.mp4")!r}
for words in (["export", "run"], ["evaluate", "run"], ["report", "run"], ["predict", "run", clip]):
    assert not main(words)
bustle.load("run").predict(clip)
import socket
socket.socket().connect_ex(("127.0.0.1", 9))  # To show that the trace would tell.
"""
    trace = ["strace", "--follow-forks", "--seccomp-bpf", "--trace=connect,sendto,sendmsg,sendmmsg", "--output=trace"]
    (home := tmp_path / "home").mkdir()
    isolated(*trace, sys.executable, "-c", script, HOME=str(home))
    assert list(tmp_path.glob("run/wandb/offline-run-*"))
    assert re.findall(r"AF_INET6?, sin6?_port=htons\((\d+)", (tmp_path / "trace").read_text()) == ["9"]
    assert not [path for path in home.rglob("*") if "onnxruntime" in path.name], "its telemetry keeps an identifier"


def test_a_read_only_install_with_no_home_keeps_its_kernels_in_the_cache(tmp_path):
    script = "import numpy; from bustle.data.cache.frame_codec import encode; encode(numpy.zeros((2, 2, 3), 'uint8'))"
    read_only = 'mount --bind -o ro "$0" "$0" && exec "$@"'
    places = {"HOME": str(ROOT / "src/home"), "BUSTLE_CACHE": str(tmp_path)}
    isolated("sh", "-c", read_only, ROOT / "src", sys.executable, "-c", script, **places)
    assert list(tmp_path.glob("numba/*/*.nbi"))


def test_the_wheel_holds_its_configs_and_templates(tmp_path):
    from hatchling.builders.wheel import WheelBuilder

    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    with zipfile.ZipFile(wheel) as files:
        files.extractall(tmp_path / "site")
    for source, shipped in (("conf", "conf"), ("experiments", "experiments"), ("src/bustle/report", "report")):
        for file in (file for file in (ROOT / source).rglob("*.*") if "__pycache__" not in file.parts):
            assert (tmp_path / "site/bustle" / shipped / file.relative_to(ROOT / source)).exists()
    assert (tmp_path / "site/hydra_plugins/bustle_sweepers.py").exists()
    assert not (tmp_path / "site/hydra_plugins/__init__.py").exists(), "it would hide Hydra's other plugins"
    command, environment = [sys.executable, "-m", "bustle", "reproduce"], os.environ | {"PYTHONPATH": "site"}
    assert "aim/table2" in subprocess.run(command, env=environment, capture_output=True, text=True, check=True).stdout


def test_a_kernel_is_compiled_anew_when_one_that_it_calls_changes(tmp_path):
    (package := tmp_path / "own").mkdir()
    start = "from bustle.support.compiled import kernel\n"
    (package / "outer.py").write_text(f"{start}from own.inner import inner\n@kernel\ndef outer(): return inner()")
    for answer in ("1", "22"):
        (package / "inner.py").write_text(f"{start}@kernel\ndef inner(): return {answer}")
        command = [sys.executable, "-c", "from own.outer import outer; print(outer())"]
        assert subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip() == answer
