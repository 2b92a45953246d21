"""The default detector: what is normal at each place in one camera's picture, in speed, direction and look."""

import math

import torch
from scipy import ndimage
from torch import Tensor
from torch.nn import functional as F

from bustle.flow import LucasKanadeSettings
from bustle.models import cells
from bustle.models.cells import CELL, CHANGE, DIRECTIONS, EDGES, GREY, TEXTURE, VELOCITY
from bustle.models.normality import Gaussian, NormalFootage, Normality

_MOVING = 0.2  # Pixels a frame.
_SLOWEST, _SPEED_STEP, _SPEEDS = 0.05, 0.15, 48  # The bins of speed, on a logarithmic scale.
_BORDER = 2  # Cells in which things come and go, so that flow there is not to be trusted.
_LITTLE = 4.0  # Pixels travelled through a place, in each direction: about two passers-by in all.
_COLD = -50.0
_SAMPLE = 3000  # Frames that suffice for the few numbers that all places share.


class Places(Normality):
    history, reach, flow = 1, 5, LucasKanadeSettings(reach=3)  # A small window, for people who are far away.
    brisk: Tensor  # For each direction and cell, a speed that most walkers there stay under.
    oddness: Tensor  # For each direction and cell, how much it goes against the course there.
    empty: Tensor  # The grey and the edges of the scene without people.
    usual: Tensor  # For each cue, the middle and the spread of its peak in normal frames.

    def __init__(self, *, shape: tuple[int, int], direction_weight: float = 1.0, look_weight: float = 0.8) -> None:
        super().__init__()
        height, width = shape[0] // CELL, shape[1] // CELL
        self.register_buffer("brisk", torch.ones(DIRECTIONS, height, width))
        self.register_buffer("oddness", torch.zeros(DIRECTIONS, height, width))
        self.register_buffer("empty", torch.zeros(5, height, width))
        self.register_buffer("usual", torch.tensor([[0.0] * 3, [1.0] * 3]))
        self.look, self._weights = Gaussian(6), (1.0, direction_weight, look_weight)

    def describe(self, frames: Tensor, flow: Tensor | None = None) -> Tensor:
        return cells.describe(frames, flow)

    def forward(self, described: Tensor) -> Tensor:
        return self.judge(self.assess(described))

    def assess(self, described: Tensor) -> Tensor:
        """(N, 6, h, w): velocity, strangeness of look, texture, how surely it moves, and oddness of direction."""
        looks, moving = self._looks(described)
        odd = self.oddness.gather(0, cells.direction_of(described)) * moving
        odd = F.max_pool2d(odd * (self._pace(described) / 0.3).clamp(max=1).square(), 3, 1, 1)
        maps = torch.stack([self.look(looks) * moving, described[:, TEXTURE][:, 0], moving, odd], 1)
        return torch.cat([described[:, VELOCITY], maps], 1)

    def judge(self, assessed: Tensor) -> Tensor:
        """The map shows the strongest cue at each place, and its peak is the weighted sum of the cues' peaks."""
        middle, spread = self.usual[:, None, :, None, None]
        cues = (self._cues(assessed) - middle) / spread * assessed.new_tensor(self._weights)[:, None, None]
        peaks, (speed, direction, look) = cues.amax((2, 3), keepdim=True), cues.unbind(1)
        # An ordinary direction is the least that there is, so it must not light up the empty ground.
        heat = torch.maximum(torch.maximum(speed, look), torch.where(direction > 0.1, direction, _COLD))
        return F.pad(heat - heat.amax((1, 2), keepdim=True) + peaks.sum(1), (_BORDER,) * 4, value=_COLD)

    def _looks(self, described: Tensor) -> tuple[Tensor, Tensor]:
        """How each cell differs from the empty scene (N, h, w, 6), and how surely something moves in it."""
        brighter = described[:, GREY] - self.empty[:1]
        still = _stillness(described)
        brighter = brighter - (brighter * still).sum((2, 3), keepdim=True) / still.sum((2, 3), keepdim=True)
        looks = torch.cat([described[:, EDGES] - self.empty[1:], brighter.relu().sqrt(), (-brighter).relu().sqrt()], 1)
        moving = (cells.speed_of(described[:, VELOCITY]) / 0.25).clamp(max=1)
        moving = moving * (described[:, CHANGE][:, 0] / 3).clamp(max=1)
        upright = cells.box_means(looks, 5, 3)  # As a person is.
        return upright.permute(0, 2, 3, 1), moving

    def _cues(self, assessed: Tensor) -> Tensor:
        """Speed, direction and look (N, 3, h, w), without the border."""
        steady = cells.along_tracks(assessed[:, :3], self.reach)
        texture, moving = assessed[self.reach : -self.reach, 3:5].unbind(1)
        trust = texture / (texture + 0.2) * (F.avg_pool2d(moving, 3, 1, 1) + 0.5) / 1.5
        speed = (self._pace(steady) * trust + 0.013).log()
        cues = torch.stack([speed, self._against(assessed[:, 5]), (steady[:, 2].relu() + 0.5).log()], 1)
        return cues[..., _BORDER:-_BORDER, _BORDER:-_BORDER]

    def _pace(self, velocity: Tensor) -> Tensor:
        return cells.speed_of(velocity) / (self.brisk.gather(0, cells.direction_of(velocity)) + 0.04)

    def _against(self, odd: Tensor) -> Tensor:
        """Not along tracks: that of someone who goes against a crowd is soon swept away with it."""
        count = len(odd) - 2 * self.reach
        around = torch.stack([odd[self.reach + step :][:count] for step in range(-2, 3)])
        steady = (around.sum(0) - around.amax(0)) / 4
        return (steady / 0.2).square().log1p()  # Flat near zero, where there is only noise.

    def learn(self, footage: NormalFootage) -> None:
        self._learn_motion(footage)
        looks = (self._looks(chunk[self.reach : -self.reach]) for chunk in footage.chunks(_SAMPLE))
        self.look.fit((look.flatten(0, 2), moving.flatten().square()) for look, moving in looks)
        peaks = torch.cat([self._cues(self.assess(chunk)).amax((2, 3)) for chunk in footage.chunks(_SAMPLE)])
        # A mostly empty scene must not set the scale, or every passer-by would stand out alike.
        busy = peaks[:, 0] >= min(math.log(0.27), float(peaks[:, 0].quantile(0.9)))
        spread = torch.maximum(peaks[busy].std(0, correction=0), peaks.new_tensor([0.08, 0.2, 0.08]))
        self.usual = torch.stack([peaks[busy].median(0).values, spread])

    def _learn_motion(self, footage: NormalFootage) -> None:
        """One pass, into a histogram of velocities for each 2×2 cells, and the mean of the still moments."""
        height, width = self.empty.shape[1:]
        place = (torch.arange(height)[:, None] // 2 * (width // 2) + torch.arange(width) // 2) * DIRECTIONS
        travelled = torch.zeros(height // 2 * (width // 2) * DIRECTIONS * _SPEEDS, dtype=torch.float64)
        scene, stillness = torch.zeros(5, height, width, dtype=torch.float64), torch.zeros(1, height, width)
        for chunk in (chunk.cpu() for chunk in footage.chunks()):
            velocity = cells.along_tracks(chunk[:, VELOCITY], self.reach)
            speed = cells.speed_of(velocity)
            rank = ((speed / _SLOWEST).clamp_min(1).log() / _SPEED_STEP).long().clamp(max=_SPEEDS - 1)
            bins = (place + cells.direction_of(velocity)) * _SPEEDS + rank
            # By distance and not by time, or those who dawdle would outvote those who pass.
            own, moving = chunk[self.reach : -self.reach], speed > _MOVING
            travelled.index_add_(0, bins[moving], (2 * speed * own[:, TEXTURE][:, 0])[moving].double())
            still = _stillness(own)
            scene += (own[:, GREY.start :] * still).sum(0)
            stillness += still.sum(0)
        histogram = travelled.view(height // 2, width // 2, DIRECTIONS, _SPEEDS)
        self.empty.copy_(scene / stillness)
        for table, values in ((self.brisk, _brisk(histogram)), (self.oddness, _oddness(histogram.sum(3)))):
            table.copy_(F.interpolate(values.permute(2, 0, 1)[None], (height, width), mode="bilinear")[0])


def _stillness(described: Tensor) -> Tensor:
    return 1 / (1 + described[:, CHANGE]).pow(4)


def _blurred(counts: Tensor, *sigmas: float) -> Tensor:
    modes = ["nearest", "nearest", "wrap", "nearest"][: counts.ndim]
    return torch.from_numpy(ndimage.gaussian_filter(counts.numpy(), sigmas, mode=modes))


def _brisk(histogram: Tensor) -> Tensor:
    """Speeds are shared along rows, where an upright camera sees people at one size; and more widely where few go."""
    near, row = _blurred(histogram, 0.5, 5, 0.5, 0.5), _blurred(histogram, 1.5, 20, 0.8, 0.5)
    anywhere = histogram.mean((0, 1, 2)) + 1e-9 * (torch.arange(_SPEEDS) < 12)
    below = (near + 0.05 * (row + 0.05 * row.mean(2, keepdim=True) + 1e-3 * anywhere)).cumsum(3)
    rank = torch.sigmoid((0.85 - below / below[..., -1:]) / 0.02).sum(3)  # A quantile that moves smoothly.
    return _SLOWEST * (_SPEED_STEP * (rank + 0.5)).exp()


def _oddness(travelled: Tensor) -> Tensor:
    """No direction is odd where little was seen, or where people go several ways."""
    near, angles = _blurred(travelled, 2, 2, 1), torch.arange(DIRECTIONS) * 2 * math.pi / DIRECTIONS
    mean = near.mean(2, keepdim=True)
    one_way = (near * (1j * angles).exp()).mean(2, keepdim=True).abs() / (mean + _LITTLE)
    doubt = 0.02 * mean + _LITTLE
    return ((mean + doubt) / (near + doubt)).log().relu() * one_way**6
