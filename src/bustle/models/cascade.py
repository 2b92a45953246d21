"""The cascade of two Gaussians over frozen regional features (Bhuiyan et al., 2023, after Sabokrou et al., 2018)."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from bustle.flow import LucasKanadeSettings
from bustle.models.normality import Gaussian, NormalFootage, Normality
from bustle.models.regions import Regions
from bustle.support.errors import require_at_least, require_choice

_SAMPLE_FRAMES, _SAMPLE_REGIONS = 1000, 50_000
_GREY_A_PIXEL = 24  # In a picture of flow, which so holds speeds of up to five pixels a step.


def flow_picture(flow: Tensor) -> Tensor:
    """(N, H, W, 2) -> (N, 3, H, W) between 0 and 255. The three colours are u, v and the speed."""
    u, v = (_GREY_A_PIXEL * flow).unbind(-1)
    return torch.stack([128 + u, 128 + v, 2 * (u * u + v * v).sqrt()], -1).clamp(0, 255).permute(0, 3, 1, 2)


def frames_picture(grey: Tensor) -> Tensor:
    """(T, H, W) -> (T - 5, 3, H, W). The three colours are the means of the frame pairs that end at t-4, t-2 and t."""
    pairs = (grey[:-1] + grey[1:]) / 2
    return torch.stack([pairs[:-4], pairs[2:-2], pairs[4:]], -1).permute(0, 3, 1, 2)


class SparseAutoEncoder(nn.Module):
    """One sigmoid layer, whose units are each meant to be active a small share of the time."""

    def __init__(self, features: int, hidden: int, activity: float = 0.05, sparsity: float = 0.1) -> None:
        super().__init__()
        self.encoder, self.decoder = nn.Linear(features, hidden), nn.Linear(hidden, features)
        nn.init.constant_(self.encoder.bias, float(torch.tensor(activity).logit()))
        self._activity, self._sparsity = activity, sparsity

    def forward(self, features: Tensor) -> Tensor:
        """Equation 7."""
        return self.encoder(features).sigmoid()

    def loss(self, features: Tensor) -> Tensor:
        active = (codes := self(features)).mean(0).clamp(1e-6, 1 - 1e-6)
        wanted = self._activity
        divergence = wanted * (wanted / active).log() + (1 - wanted) * ((1 - wanted) / (1 - active)).log()
        return F.mse_loss(self.decoder(codes), features) + self._sparsity * divergence.sum()


class Cascade(Normality):
    """`beta`, `alpha` and `phi` are given as the shares of normal regions that lie under them.

    The defaults of `input`, `layer` and `border` are for stored weights that name none. `conf/model` has the recipe's.
    """

    suits_gpu = True
    limits: Tensor  # β and α for G1, and φ for G2.
    scale: Tensor

    def __init__(
        self,
        *,
        backbone: str = "alexnet",
        input: str = "frames",
        layer: int | None = None,
        border: int = 0,
        hidden: int = 500,
        beta: float = 0.95,
        alpha: float = 0.9999,
        phi: float = 0.9999,
        pretrained: bool = True,
    ) -> None:
        super().__init__()
        require_choice("model.input", input, ("flow", "frames"))
        require_at_least("model.border", border, 0)
        self.history, self.flow = (1, LucasKanadeSettings()) if input == "flow" else (5, None)
        self.regions, self._border = Regions(backbone, layer, pretrained=pretrained), border
        self.g1, self.g2 = Gaussian(self.regions.channels), Gaussian(hidden)
        self.auto_encoder, self._shares = SparseAutoEncoder(self.regions.channels, hidden), (beta, alpha, phi)
        self.register_buffer("limits", torch.ones(3))
        self.register_buffer("scale", torch.ones(self.regions.channels))
        self._field = self.regions.field()

    def describe(self, frames: Tensor, flow: Tensor | None = None) -> Tensor:
        precision = torch.float16 if frames.is_cuda else torch.float32
        pictures = frames_picture(frames.to(precision)) if flow is None else flow_picture(flow.to(frames.device))
        with torch.autocast("cuda", torch.float16, enabled=frames.is_cuda):
            return self.regions(pictures)

    def _inner(self, described: Tensor) -> Tensor:
        """(N, C, h, w) -> (N, h', w', C), without the border, whose regions see the network's padding and look odd."""
        rows, columns = (slice(cut := min(self._border, (n - 1) // 2), n - cut) for n in described.shape[2:])
        return described[:, :, rows, columns].permute(0, 2, 3, 1)

    def _second_opinion(self, features: Tensor) -> Tensor:
        with torch.autocast("cuda", torch.float16, enabled=features.is_cuda):
            return self.g2(self.auto_encoder((features - self.g1.mean) * self.scale))

    def forward(self, described: Tensor) -> Tensor:
        """Equation 8, as a logarithm that is 0 or more exactly in the fields of the regions found abnormal."""
        inner = self._inner(described)
        features, (beta, alpha, phi) = inner.flatten(0, 2), self.limits
        distance = self.g1(features)
        (suspicious,) = ((distance > beta) & (distance < alpha)).nonzero(as_tuple=True)
        second = torch.maximum(self._second_opinion(features[suspicious]) / phi, beta / alpha)
        ratio = (distance / alpha).scatter(0, suspicious, second).view(len(inner), 1, *inner.shape[1:3])
        rows, columns = ((described.shape[axis] - ratio.shape[axis]) // 2 for axis in (2, 3))
        ratio = torch.maximum(F.pad(ratio, (columns, columns, rows, rows)), ratio.amin((2, 3), keepdim=True))
        return F.max_pool2d((ratio + 1e-6).log(), self._field, 1, self._field // 2)[:, 0]

    def learn(self, footage: NormalFootage) -> None:
        regions = (self._inner(chunk).flatten(0, 2) for chunk in footage.chunks())
        self.g1.fit((found, torch.ones(len(found), device=found.device)) for found in regions)
        generator, frames, drawn = torch.Generator().manual_seed(0), footage.count(_SAMPLE_FRAMES), []
        for chunk in footage.chunks(_SAMPLE_FRAMES):
            found = self._inner(chunk).flatten(0, 2)
            drawn.append(
                found[torch.randperm(len(found), generator=generator)[: _SAMPLE_REGIONS * len(chunk) // frames]]
            )
        sample = torch.cat(drawn).float()
        self.scale = 1 / (sample.std(0) + 0.1 * sample.std(0).mean() + 1e-6)
        footage.train(self.auto_encoder, standardised := (sample - self.g1.mean) * self.scale)
        self.g2.fit((self.auto_encoder(part), torch.ones_like(part[:, 0])) for part in standardised.split(4096))
        first, second = self.g1(sample), torch.cat([self._second_opinion(part) for part in sample.split(4096)])
        found_limits = [own.quantile(share) for own, share in zip((first, first, second), self._shares, strict=True)]
        self.limits = torch.stack(found_limits).clamp_min(1e-6)
