import numpy as np
import pytest
import torch

from couinaud.metrics.chamfer import FAILURE_MM
from couinaud.networks.sparse_grid import SparseConv, SparseGrid
from landmarks.data.case import MeshCase
from landmarks.data.modules import CombinedMeshes
from landmarks.surface import Surface
from landmarks.training.chamfer import ChamferDistance
from landmarks.training.midline_loss import MidlineLoss, principal_line

LOSS = MidlineLoss()
TRAINING_EXTENT_MM = 289


def batch(clouds=3, count=40):
    torch.manual_seed(0)
    points = torch.randn(clouds, count, 3).double() * torch.tensor([0.4, 0.1, 0.05])
    log_weights = torch.randn(clouds, 3, count).double().log_softmax(1)[:, 1:]
    true = torch.randn(clouds, 2, 6, 3).double() / 4
    return points, log_weights, torch.ones(clouds, count).bool(), true, torch.ones(clouds, 2).bool()


def by_the_equations(x, w, true):
    mean = w @ x / w.sum()
    variances, axes = np.linalg.eigh(np.cov(x.T, aweights=w, bias=True))
    line = []
    for step in np.linspace(-1, 1, len(true)):
        candidate = mean + step * np.sqrt(3 * variances[-1]) * axes[:, -1]
        line.append(np.average(x, 0, w * np.exp(-5 * np.linalg.norm(x - candidate, axis=1))))

    def soft(values, point, targets):
        apart = np.linalg.norm(np.array(targets) - point, axis=1)
        return np.average(apart if values is None else values, 0, np.exp(-apart))

    away = np.array([np.linalg.norm(point - soft(line, point, line)) for point in x])
    deviation = w @ np.expm1(away.clip(max=2)) / w.sum()
    there, back = ([soft(None, point, b) for point in a] for a, b in ((line, true), (true, line)))
    return 0.5 * deviation + 0.5 * (np.mean(there) + np.mean(back)) / 2


def test_the_batched_loss_is_equations_1_to_4_over_every_cloud_that_has_the_landmark():
    points, log_weights, real, true, present = batch()
    present[0, 1] = False
    each = np.array(
        [
            [by_the_equations(x, w, line) for w, line in zip(ws, lines, strict=True)]
            for x, ws, lines in zip(
                points.numpy(), log_weights.exp().numpy(), true.numpy(), strict=True
            )
        ]
    )
    loss = LOSS.midline(points, log_weights, real, true, present)
    np.testing.assert_allclose(loss, [each[:, 0].mean(), each[1:, 1].mean()], rtol=1e-5)


def test_padding_counts_for_nothing():
    points, log_weights, real, true, present = batch()
    plain = LOSS.midline(points[:, :30], log_weights[..., :30], real[:, :30], true, present)
    real[:, 30:], points[:, 30:] = False, torch.nan
    torch.testing.assert_close(LOSS.midline(points, log_weights, real, true, present), plain)


@pytest.mark.parametrize("case", ["empty", "collinear", "isotropic", "one point", "one place"])
def test_gradients_stay_finite(case):
    points, weights = torch.cat([torch.eye(3), -torch.eye(3)]) / 2, torch.ones(6)
    if case == "empty":
        weights = torch.zeros(6)
    elif case == "collinear":
        points = torch.linspace(-1, 1, 6)[:, None] * torch.ones(3)
    elif case == "one point":
        weights = torch.eye(6)[0]
    elif case == "one place":
        points = torch.zeros(6, 3)
    log_weights = weights.log().expand(1, 2, 6).clone().requires_grad_()
    ones = torch.ones(1, 6).bool()
    loss = LOSS.midline(points[None], log_weights, ones, torch.zeros(1, 2, 5, 3), ones[:, :2])
    loss.sum().backward()
    assert loss.isfinite().all()
    assert log_weights.grad.abs().max() < 100


def test_the_axis_has_the_eigenvectors_gradient_where_that_is_stable():
    points, log_weights, *_ = batch(1, 12)

    def span(weights):
        line = principal_line(points[0], weights, 2)
        return torch.outer(line[1] - line[0], line[1] - line[0])

    assert torch.autograd.gradcheck(span, log_weights[0, 0].requires_grad_(), atol=1e-3)


def test_beta_matches_the_scales_and_passes_no_gradient():
    cross_entropy = torch.tensor(2.0, requires_grad=True)
    midline = torch.tensor([0.1, 0.3], requires_grad=True)
    total = sum(LOSS.terms(cross_entropy, midline).values())
    total.backward()
    assert total.item() == pytest.approx(0.25 * 2 + 10 * (0.5 * 0.1 + 0.25 * 0.3))
    assert [cross_entropy.grad, *midline.grad] == pytest.approx([0.25, 5, 2.5])


def test_the_true_midline_runs_along_the_curve_whatever_the_vertex_order():
    angles = np.random.default_rng(0).permutation(np.linspace(0, 4, 80))
    arc = 60 * np.stack([np.cos(angles), np.sin(angles), 0 * angles], 1)
    ridge, ligament = MeshCase("arc", Surface(arc, np.zeros((0, 3))), np.ones(80)).midlines
    steps = np.abs(np.diff(np.unwrap(np.arctan2(ridge[:, 1], ridge[:, 0]))))
    np.testing.assert_allclose(steps, 4 / 49, rtol=0.1)
    assert not ligament.any()


@pytest.mark.parametrize(
    ("loss", "expected"), [(LOSS, 0), (MidlineLoss(snapping=50, projection=50), 17)]
)
def test_only_a_sharper_loss_prefers_the_whole_ridge(real_data, loss, expected):
    """Against its middle half, and a blob at its centre; docs/experiments.md quotes the count."""
    wins = []
    for case in CombinedMeshes(str(real_data), splits="splits").meshes("val"):
        vertices, ridge = case.surface.vertices, case.labels == 1
        away = np.linalg.norm(vertices - vertices[ridge].mean(0), axis=1)
        marked = [ridge, ridge & (away <= np.median(away[ridge])), away <= np.sort(away)[20]]
        points, true = (
            torch.tensor((mm - case.surface.centre) / TRAINING_EXTENT_MM)[None]
            for mm in (vertices, case.midlines[[0, 0, 0]])
        )
        log_weights = torch.tensor(np.where(marked, 0.0, -30.0))[None]
        real, present = torch.ones(points.shape[:2]).bool(), torch.ones(1, 3).bool()
        wins.append(loss.midline(points, log_weights, real, true, present).argmin() == 0)
    assert (sum(wins), len(wins)) == (expected, 18)


def test_the_metric_counts_a_miss_and_a_repeated_case_once():
    metric, true = ChamferDistance(), torch.tensor([[0.0, 0, 0], [6, 0, 0]])
    metric.update(true[:1], true, case=1)
    metric.update(true[:1], true, case=1)
    metric.update(true[:0], true, case=2)
    metric.update(true, true[:0], case=3)
    assert metric.compute() == {"mean": (3 + FAILURE_MM) / 2, "failures": 1}


def test_sparse_convolution_equals_the_dense_one_with_its_gradients():
    torch.manual_seed(0)
    occupied = (torch.rand(2, 6, 6, 6) < 0.4).nonzero()
    grid, conv = SparseGrid(occupied[:, 0], occupied[:, 1:], 6, 2), SparseConv(3, 4)
    features = torch.randn(grid.count, 3, requires_grad=True)
    dense = torch.zeros(2, 6, 6, 6, 3).index_put(tuple(occupied.T), features).movedim(-1, 1)
    kernel = conv.weight.view(4, 3, 3, 3, 3).movedim(-1, 1)
    expected = torch.conv3d(dense, kernel, padding=1).movedim(1, -1)[tuple(occupied.T)]
    results = [
        (output, *torch.autograd.grad(output.square().sum(), (features, conv.weight)))
        for output in (conv(features, grid), expected)
    ]
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-4)
