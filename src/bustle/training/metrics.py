"""The torchmetrics of the curves."""

from typing import Any, cast

from torch import Tensor, nn
from torchmetrics import MeanMetric, Metric
from torchmetrics.classification import BinaryAUROC, MulticlassAccuracy, MulticlassConfusionMatrix

from bustle.losses import BinaryCrossEntropy


class BalancedAccuracy(MulticlassConfusionMatrix):
    """The mean recall of the classes that occur. torchmetrics' macro average also counts those only predicted."""

    def compute(self) -> Tensor:
        counts = self.confmat
        return (counts.diagonal() / counts.sum(1)).nanmean()


class TwoClassAUC(BinaryAUROC):
    """Ranks samples by how far the second class's logit leads."""

    def update(self, logits: Tensor, labels: Tensor) -> None:
        # Into (0, 1) by a curve that, unlike the sigmoid, does not round confident samples to a tie.
        super().update((1 + nn.functional.softsign(logits[:, 1] - logits[:, 0])) / 2, labels)


class MeanLoss(MeanMetric):
    """A loss's mean over all clips, however they were batched."""

    def __init__(self, loss: nn.Module) -> None:
        super().__init__()
        self._loss = loss

    def update(self, logits: Tensor, labels: Tensor) -> None:  # type: ignore[override]
        self.mean_value += self._loss(logits, labels) * len(labels)
        self.weight += len(labels)


class CurveMetrics(nn.ModuleDict):
    """One part's metrics. They do not check their input, which would wait for a GPU in every step."""

    def __init__(self, classes: int, *, balanced: bool = False, auc: bool = False) -> None:
        super().__init__()
        self["bce"] = MeanLoss(BinaryCrossEntropy())  # The one scale on which runs with different losses compare.
        self["accuracy"] = MulticlassAccuracy(classes, average="micro", validate_args=False)
        if balanced:
            self["balanced_accuracy"] = BalancedAccuracy(classes, validate_args=False)
        if auc:
            self["auc"] = TwoClassAUC(validate_args=False)

    def named(self, part: str) -> dict[str, Any]:
        return {f"{part}/{name}": metric for name, metric in self.items()}

    def update_all(self, logits: Tensor, labels: Tensor) -> None:
        """A soft label counts as its largest class."""
        logits, classes = logits.detach().float(), labels.argmax(1) if labels.is_floating_point() else labels
        for metric in self.values():
            cast(Metric, metric).update(logits, classes)
