import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional as F
from torchvision.ops import sigmoid_focal_loss

from bustle.losses import (
    BinaryCrossEntropy,
    FocalLoss,
    MeanBinaryCrossEntropy,
    SeparationLoss,
    SoftmaxLoss,
    class_scores,
    mean_loss,
)

LOSSES = [SoftmaxLoss(), BinaryCrossEntropy(), FocalLoss(), FocalLoss(0.5), SeparationLoss()]


@st.composite
def batches(draw):
    generator = torch.Generator().manual_seed(draw(st.integers(0, 10**6)))
    count, classes = draw(st.integers(1, 5)), draw(st.integers(2, 12))
    return 3 * torch.randn(count, classes, generator=generator), torch.randint(classes, (count,), generator=generator)


def equations_1_to_4(logits, label):
    n = len(logits)
    y = [int(i == label) for i in range(n)]
    p = [1 / (1 + math.exp(-logit)) for logit in logits]
    pt = [p[i] if y[i] else 1 - p[i] for i in range(n)]
    focal = [-(1 - pt[i]) * math.log(pt[i]) for i in range(n)]
    weight = sum(y[i] * (1 - pt[i]) + (1 - y[i]) * (1 - pt[i]) / (n - 1) for i in range(n))
    return weight * sum(focal)


def test_separation_loss_on_a_case_worked_by_hand():
    # Scores 0.8, 0.5 and 0.2, with the first class true: p_t = 0.8, 0.5, 0.8 and the weight is 0.2 + 0.7 / 2.
    logits = torch.tensor([[0.8, 0.5, 0.2]]).logit()
    assert SeparationLoss()(logits, torch.tensor([0])).item() == pytest.approx(0.55 * 0.435831, rel=1e-5)


@given(batches())
def test_separation_loss_and_its_gradient_follow_the_equations(batch):
    logits, labels = batch
    loss = SeparationLoss()(logits.requires_grad_(), labels)
    expected = [equations_1_to_4(row, label) for row, label in zip(logits.tolist(), labels.tolist(), strict=True)]
    assert loss.item() == pytest.approx(sum(expected) / len(labels), rel=1e-4)

    loss.backward()
    first, *rest = logits[0].tolist()
    above, below = (equations_1_to_4([first + step, *rest], labels[0]) for step in (1e-5, -1e-5))
    assert logits.grad[0, 0].item() == pytest.approx((above - below) / 2e-5 / len(labels), rel=1e-3, abs=1e-6)


@given(batches())
def test_the_other_losses_equal_their_peers(batch):
    logits, labels = batch
    targets = F.one_hot(labels, logits.shape[1]).float()
    for loss, summed in (
        (SoftmaxLoss(), -(logits.log_softmax(1) * targets).sum()),
        (BinaryCrossEntropy(), F.binary_cross_entropy_with_logits(logits, targets, reduction="sum")),
        (FocalLoss(), sigmoid_focal_loss(logits, targets, alpha=-1, reduction="sum")),
    ):
        assert loss(logits, labels).item() == pytest.approx(summed.item() / len(labels), rel=1e-3, abs=1e-6)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
def test_extreme_logits_give_finite_and_useful_gradients(loss, dtype):
    logits = torch.tensor([[100, -100, -100], [-100, 100, 100]], dtype=dtype, requires_grad=True)
    labels = torch.tensor([0, 0])
    with torch.autocast("cpu", torch.bfloat16):
        value = loss(logits, labels)
    value.backward()
    assert 100 <= value.item() < 1000
    assert logits.grad[0].abs().max() < 1e-6
    assert logits.grad[1, 0] < 0 < logits.grad[1, 1]


def test_scores_suit_the_loss():
    logits = torch.tensor([[0.0, 0.0, math.log(2)]])
    assert class_scores(SoftmaxLoss(), logits)[0].tolist() == pytest.approx([0.25, 0.25, 0.5])
    assert class_scores(SeparationLoss(), logits)[0].tolist() == pytest.approx([0.5, 0.5, 2 / 3])


def soft_like(logits):
    return (2 * torch.randn(logits.shape, generator=torch.Generator().manual_seed(0))).softmax(1)


@given(batches())
def test_every_loss_takes_soft_labels_and_on_one_hot_ones_equals_itself(batch):
    logits, labels = batch
    for loss in LOSSES:
        assert loss(logits, F.one_hot(labels, logits.shape[1]).float()).item() == pytest.approx(loss(logits, labels))
    y, p, n = soft_like(logits).double(), logits.double().sigmoid(), logits.shape[1]
    focal = -(y * (1 - p) * p.log() + (1 - y) * p * (1 - p).log()).sum(1)
    weight = (y * (1 - p) + (1 - y) * p / (n - 1)).sum(1)
    for loss, expected in (
        (SoftmaxLoss(), -(y * logits.log_softmax(1)).sum(1)),
        (BinaryCrossEntropy(), F.binary_cross_entropy(p, y, reduction="none").sum(1)),
        (FocalLoss(1), focal),
        (SeparationLoss(), weight * focal),
    ):
        assert loss(logits, y.float()).item() == pytest.approx(expected.mean().item(), rel=1e-4)


@given(batches())
def test_a_loss_that_takes_only_indices_gets_its_expectation_under_soft_labels(batch):
    logits, soft = batch[0], soft_like(batch[0])
    each = [F.multi_margin_loss(logits, torch.full_like(batch[1], c), reduction="none") for c in range(soft.shape[1])]
    expected = (soft * torch.stack(each, 1)).sum(1).mean()
    assert mean_loss(torch.nn.MultiMarginLoss(), logits, soft).item() == pytest.approx(expected.item(), rel=1e-4)


def test_the_mean_cross_entropy_is_pytorchs():
    logits, labels = torch.randn(5, 3, generator=torch.Generator().manual_seed(0)), torch.tensor([0, 1, 2, 2, 0])
    wanted = F.binary_cross_entropy_with_logits(logits, torch.eye(3)[labels])
    torch.testing.assert_close(MeanBinaryCrossEntropy()(logits, labels), wanted)
