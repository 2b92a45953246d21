import numpy as np
import pytest
from footage import save


@pytest.fixture(scope="module")
def yard(tmp_path_factory):
    """Six recordings of 100 seconds."""
    folder = tmp_path_factory.mktemp("yard")
    for number in range(6):
        save(folder / f"Day {number}.mp4", np.full((400, 16, 16, 3), 30 * number, np.uint8), fps=4)
    return folder
