import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist
from scipy.stats import f as f_distribution

from bustle.evaluation.anova import write_anova
from bustle.models.cascade import Cascade, SparseAutoEncoder
from bustle.models.fcnn import FCNN, DrawSlopes, DrawStrokes
from bustle.models.normality import Gaussian
from bustle.models.regions import Regions
from bustle.support.errors import BustleError
from bustle.support.sheets import read_rows


def test_a_gaussian_fitted_in_pieces_gives_mahalanobis_distances():
    samples = torch.randn(500, 4, generator=torch.Generator().manual_seed(0)) @ torch.ones(4, 4).triu() + 3
    (gaussian := Gaussian(4, shrinkage=0)).fit((part, torch.ones(len(part))) for part in samples.split(64))
    inverse = np.linalg.inv(np.cov(samples.T.numpy(), bias=True))
    expected = cdist(samples, samples.mean(0, keepdim=True), "mahalanobis", VI=inverse)[:, 0]
    assert gaussian(samples).numpy() == pytest.approx(expected, rel=1e-3)


class Noise:
    def count(self, most=None):
        return 8

    def chunks(self, most=None):
        yield torch.randn(8, 192, 12, 12, generator=torch.Generator().manual_seed(0))

    def train(self, module, samples):
        pass


@torch.no_grad()
def test_the_cascade_follows_equation_8_and_marks_a_receptive_field():
    torch.manual_seed(0)
    (cascade := Cascade(hidden=20, pretrained=False)).learn(Noise())
    beta, alpha, phi = cascade.limits
    way = torch.randn(192)

    def heat_at(distance):
        described = cascade.g1.mean[None, :, None, None].repeat(1, 1, 12, 12)
        described[0, :, 6, 6] += way * distance / cascade.g1(cascade.g1.mean + way)
        return cascade(described)[0], described[0, :, 6, 6]

    assert heat_at(0.99 * beta)[0].max() < 0
    rows, columns = np.nonzero(heat_at(1.01 * alpha)[0].numpy() >= 0)
    # AlexNet's second convolution sees 51 pixels, at a stride of 8.
    assert (rows.mean(), columns.mean()) == (6, 6) and 3 <= np.ptp(rows) + 1 <= 7
    heat, features = heat_at((alpha + beta) / 2)
    second = cascade.g2(cascade.auto_encoder((features - cascade.g1.mean) * cascade.scale))
    assert float(heat.max().exp()) == pytest.approx(float(max(second / phi, beta / alpha)), rel=1e-3)
    cascade.limits[2] = second / 2
    assert heat_at((alpha + beta) / 2)[0].max() > 0, "G2 decides what G1 left open"


def test_the_cascade_sees_the_means_of_three_pairs_of_frames():
    cascade = Cascade(backbone="test_resnet", hidden=4, pretrained=False)
    cascade.regions.forward = lambda pictures: pictures
    frames = torch.arange(7, dtype=torch.uint8)[:, None, None].expand(7, 8, 8)
    assert cascade.describe(frames)[:, :, 0, 0].tolist() == [[0.5, 2.5, 4.5], [1.5, 3.5, 5.5]]


def test_the_cascade_sees_flow_as_u_v_and_speed():
    cascade = Cascade(backbone="test_resnet", input="flow", hidden=4, pretrained=False)
    cascade.regions.forward = lambda pictures: pictures
    flow = torch.tensor([[0, 0], [-3, 4], [50, 0.0]]).view(3, 1, 1, 2)
    pictures = cascade.describe(torch.zeros(3 + cascade.history, 1, 1, dtype=torch.uint8), flow)
    assert pictures[:, :, 0, 0].tolist() == [[128, 128, 0], [56, 224, 240], [255, 128, 255]]


@torch.no_grad()
def test_the_cascades_border_raises_no_alarm_and_shifts_no_heat():
    (cascade := Cascade(hidden=4, border=2, pretrained=False)).learn(Noise())
    described = torch.zeros(2, 192, 12, 14)
    described[0, :, 1, 6] = described[0, :, 6, 12] = described[1, :, 5, 8] = 100
    outside, inside = cascade(described)
    assert outside.shape == (12, 14) and outside.max() < 0
    assert np.argwhere(inside.numpy() > 0).mean(0).tolist() == [5, 8]
    assert cascade(described[:, :, :4, :4]).shape == (2, 4, 4), "a small frame keeps its middle"


@pytest.mark.parametrize(
    ("backbone", "layer", "side"), [("alexnet", 1, 7), ("test_resnet", 2, 8), ("test_resnet", 4, 4)]
)
def test_a_layer_gives_regions_at_a_stride_of_at_least_eight(backbone, layer, side):
    regions = Regions(backbone, layer, pretrained=False)
    assert regions(torch.zeros(1, 3, 64, 64)).shape == (1, regions.channels, side, side)


@pytest.mark.parametrize("option", [{"layer": 0}, {"layer": 6}, {"border": -1}, {"input": "rgb"}])
def test_the_cascade_refuses_what_it_cannot_build(option):
    with pytest.raises(BustleError, match=f"model.{next(iter(option))}"):
        Cascade(backbone="test_resnet", pretrained=False, **option)


def test_the_auto_encoder_learns_to_be_sparse():
    torch.manual_seed(0)
    coder, samples = SparseAutoEncoder(8, 32, sparsity=1), torch.randn(256, 8)
    torch.nn.init.zeros_(coder.encoder.bias)
    optimizer = torch.optim.Adam(coder.parameters(), 0.05)
    for _ in range(150):
        optimizer.zero_grad()
        coder.loss(samples).backward()
        optimizer.step()
    assert coder(samples).mean().item() == pytest.approx(0.05, abs=0.02)
    assert torch.nn.functional.mse_loss(coder.decoder(coder(samples)), samples) < 0.2


@pytest.mark.parametrize("degrees", range(0, 360, 30))
def test_a_motion_vector_image_keeps_direction_and_speed(degrees):
    way = np.array([np.cos(np.radians(degrees)), np.sin(np.radians(degrees))])
    still, slow, fast = DrawStrokes()(torch.tensor(np.outer([0, 0.5, 3], way)).view(3, 1, 1, 2))[:, 0].numpy()
    centre = np.array([(fast.sum(axis) * (np.arange(8) - 3.5)).sum() for axis in (0, 1)])
    assert centre @ way / np.linalg.norm(centre) > 0.95
    assert fast.sum() > 1.5 * slow.sum() > 1e4 * still.sum()


def test_each_tiles_gradient_is_its_vector():
    vectors = torch.randn(2, 3, 3, 2, generator=torch.Generator().manual_seed(0))
    down, across = np.gradient(DrawSlopes()(vectors)[:, 0].numpy(), 0.5, axis=(1, 2))
    assert np.stack([across, down], -1)[:, 1::4, 1::4] == pytest.approx(vectors.numpy(), abs=1e-5)


@torch.no_grad()
def test_with_a_whole_second_pool_a_walker_scores_the_same_anywhere():
    torch.manual_seed(0)
    network, vectors = FCNN(classes=2, clip_shape=(64, 64), width=0.125, pools=[4, None]), torch.zeros(3, 16, 16, 2)
    vectors[0, 5, 5] = vectors[1, 10, 8] = 3
    here, there, nobody = network.eval()(DrawSlopes()(vectors))
    assert torch.allclose(here, there, atol=1e-6) and not torch.allclose(here, nobody, atol=1e-3)


@pytest.mark.parametrize("pools", [2, [2], [0, 2], [4, 9]])
def test_pools_that_do_not_fit_are_refused(pools):
    with pytest.raises(BustleError, match=r"model\.pools"):
        FCNN(classes=2, clip_shape=(32, 32), pools=pools)


def test_the_fcnn_has_the_papers_layers():
    network = FCNN(classes=2, clip_shape=(256, 256))
    kinds = [type(layer).__name__ for layer in network if not isinstance(layer, torch.nn.ReLU | torch.nn.Flatten)]
    assert kinds == ["Conv2d", "MaxPool2d", "Dropout"] * 2 + ["Linear"] * 3
    assert [tuple(network[at].weight.shape) for at in (0, 4)] == [(64, 1, 5, 5), (32, 64, 5, 5)]


@pytest.mark.parametrize(("offset", "verdict"), [(0, "no evidence"), (1, "the filters' mean weights differ")])
def test_the_anova_concludes_what_its_p_value_says(tmp_path, offset, verdict):
    torch.manual_seed(0)
    layer = torch.nn.Conv2d(1, 32, 5)
    layer.weight.data[0] += offset
    write_anova(tmp_path, layer)
    (row,), weights = read_rows(tmp_path / "tables/anova.csv"), layer.weight.detach().flatten(1)
    f = (25 * weights.mean(1).var() / weights.var(1).mean()).item()
    assert (float(row["F"]), float(row["p"])) == pytest.approx((f, f_distribution.sf(f, 31, 768)), abs=2e-3)
    assert row["conclusion"].startswith(verdict)
