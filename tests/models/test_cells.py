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
    torch.testing.assert_close(cells.describe(frames, flow), cells.describe(frames, flow, plainly=True))


@given(sides, sides)
def test_box_means_equal_pooling(rows, columns):
    values = torch.randn(2, 3, rows, columns, generator=torch.Generator().manual_seed(0))
    torch.testing.assert_close(
        cells.box_means(values, 5, 3), F.avg_pool2d(values, (5, 3), 1, (2, 1), count_include_pad=False)
    )
