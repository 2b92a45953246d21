"""The torchmetrics of the curves."""

from torch import Tensor, nn
from torchmetrics import MeanMetric
from torchmetrics.classification import MulticlassAccuracy, MulticlassConfusionMatrix

from bustle.losses import BinaryCrossEntropy


class BalancedAccuracy(MulticlassConfusionMatrix):
    """The mean recall of the classes that occur. torchmetrics' macro average also counts those only predicted."""

    def compute(self) -> Tensor:
        counts = self.confmat
        return (counts.diagonal() / counts.sum(1)).nanmean()


class MeanLoss(MeanMetric):
    """A loss's mean over all clips, however they were batched."""

    def __init__(self, loss: nn.Module) -> None:
        super().__init__()
        self._loss = loss

    def update(self, logits: Tensor, labels: Tensor) -> None:  # type: ignore[override]
        self.mean_value += self._loss(logits, labels) * len(labels)
        self.weight += len(labels)


def curve_metrics(classes: int, *, balanced: bool = False) -> nn.ModuleDict:
    """Each takes logits and class indices. They do not check them, which would wait for a GPU in every step."""
    metrics = {
        "bce": MeanLoss(BinaryCrossEntropy()),  # The one scale on which runs with different losses compare.
        "accuracy": MulticlassAccuracy(classes, average="micro", validate_args=False),
    }
    if balanced:
        metrics["balanced_accuracy"] = BalancedAccuracy(classes, validate_args=False)
    return nn.ModuleDict(metrics)
