"""Learning what groups do from clips that are labelled only as a whole."""

import torch
from torch import Tensor, nn

_NOBODY = -10.0  # The lead of a behaviour over normal where there is no group.


class ByGroups(nn.Module):
    """A clip shows a behaviour exactly when one of its groups does.

    Only the group that looks most like the behaviour is pulled towards it, so bystanders are not.
    In a normal clip, the most suspect group is pushed down, and in time all of them.
    """

    def __init__(self, head: nn.Module, normal: int) -> None:
        super().__init__()
        self.head, self._normal = head, normal

    def adapt(self, training_features: Tensor) -> None:
        if callable(adapt := getattr(self.head, "adapt", None)):
            adapt(training_features)

    def forward(self, bags: Tensor) -> Tensor:
        """(clips, groups, ...), padded with NaN -> logits (clips, classes)."""
        present = ~bags.flatten(2)[..., 0].isnan()
        logits = self.head(bags.nan_to_num().flatten(0, 1)).unflatten(0, present.shape)
        leads = logits - logits[..., self._normal, None]
        best = torch.where(present[..., None], leads, _NOBODY).amax(1)
        best = best * (torch.arange(best.shape[1], device=best.device) != self._normal)
        # Centred on the two leading classes, so that sigmoid losses can use them too.
        return best - best.topk(2).values.mean(1, keepdim=True)
