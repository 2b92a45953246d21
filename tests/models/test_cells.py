import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional as F

from bustle.models import cells

sides = st.integers(1, 12)


@given(sides, sides, st.integers(0, 10**6))
def test_the_kernel_describes_as_pytorch_does(rows, columns, seed):
    torch.manual_seed(seed)
    shape = rows * cells.CELL, columns * cells.CELL
    frames, flow = torch.randint(256, (3, *shape), dtype=torch.uint8), torch.randn(2, *shape, 2)
    with cells.plainly():
        expected = cells.describe(frames, flow)
    torch.testing.assert_close(cells.describe(frames, flow), expected)


@given(sides, sides, st.integers(2, 5), st.integers(0, 10**6))
def test_the_kernel_follows_tracks_as_pytorch_does(rows, columns, reach, seed):
    torch.manual_seed(seed)
    values = 3 * torch.randn(2, 1, 1) + torch.randn(2 * reach + 2, 2, rows, columns)
    values = torch.cat([values, torch.randn_like(values)], 1)
    torch.testing.assert_close(cells.along_tracks(values, reach), cells.plain_tracks(values, reach), atol=1e-4, rtol=0)


def test_a_track_stays_with_what_moves():
    values = torch.zeros(7, 3, 4, 12)
    values[:, 0] = cells.CELL
    values[range(7), 2, 1, range(2, 9)] = 1
    assert cells.along_tracks(values, 3)[0, 2].nonzero().tolist() == [[1, 5]]
    assert cells.along_tracks(values, 3)[0, 2, 1, 5] == 1


@given(sides, sides)
def test_box_means_equal_pooling(rows, columns):
    values = torch.randn(2, 3, rows, columns, generator=torch.Generator().manual_seed(0))
    expected = F.avg_pool2d(values, (5, 3), 1, (2, 1), count_include_pad=False)
    torch.testing.assert_close(cells.box_means(values, 5, 3), expected)
    with cells.plainly():
        torch.testing.assert_close(cells.box_means(values, 5, 3), expected)
