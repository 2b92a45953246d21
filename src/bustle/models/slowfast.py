"""SlowFast (Feichtenhofer et al., 2019), as pytorchvideo builds it, made to take one clip of any shape."""

import torch
from torch import Tensor, nn

from bustle.models.layers import SlidingAverage, scaled, start_undecided
from bustle.support.errors import BustleError, require_choice
from bustle.support.pytorchvideo import pytorchvideo

_ALPHA, _BETA = 4, 8  # The fast pathway has so many times the slow one's frames, and so many times fewer channels.


class SlowFast(nn.Module):
    """Width 1 and depth 50 are SlowFast R50 8×8. Parameters keep pytorchvideo's names, so its checkpoints load."""

    def __init__(
        self,
        *,
        classes: int,
        clip_shape: tuple[int, int, int],
        width: float = 1.0,
        depth: int = 50,
        dropout: float = 0.5,
    ) -> None:
        super().__init__()
        require_choice("model.depth", str(depth), ("18", "50", "101", "152"))
        if (frames := clip_shape[0]) % _ALPHA:
            raise BustleError(f"model=slowfast needs a number of frames that {_ALPHA} divides, not {frames}.")
        self._slow = torch.linspace(0, frames - 1, frames // _ALPHA).long().tolist()
        stem = scaled(64, width)
        self.blocks = (
            pytorchvideo("models.slowfast")
            .create_slowfast(
                model_depth=depth, model_num_class=classes, dropout_rate=dropout, stem_dim_outs=(stem, stem // _BETA)
            )
            .blocks
        )
        self.blocks[-2].pool = nn.ModuleList(SlidingAverage(pool.kernel_size) for pool in self.blocks[-2].pool)
        start_undecided(self.blocks[-1].proj)

    def forward(self, clips: Tensor) -> Tensor:
        x = [torch.stack([clips[:, :, index] for index in self._slow], 2), clips]
        for block in self.blocks:
            x = block(x)
        return x  # type: ignore[return-value]
