import pytest
from footage import TINY
from processes import predictions_in

from bustle.sweep import runner as sweep
from bustle.sweep.launch.launcher import Launcher


@pytest.mark.slow
def test_small_cells_go_side_by_side_where_it_pays_with_the_same_predictions(bustle, footage, tmp_path, monkeypatch):
    launched, run = [], Launcher.run
    monkeypatch.setattr(
        Launcher, "run", lambda own, works, *rest: launched.append(len(works)) or run(own, works, *rest)
    )
    monkeypatch.setattr(sweep, "cores", lambda: 2)
    words = ["train", "-m", "--data", footage, *TINY, "model=i3d", "scale=small", "machine.device=cpu", "seed=0,1"]
    bustle(*words, "--out", "short")
    assert not launched
    monkeypatch.setattr(sweep, "_CLIPS_TO_PAY_BACK", 0)
    bustle(*words, "--out", "long")
    assert launched == [2]
    assert predictions_in(tmp_path / "long") == predictions_in(tmp_path / "short") != {}
