from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
import torch
from pydantic import ValidationError
from spd_learn.modules import BiMap, LogEig, ReEig

from fer3d import Covariances, Shape, UserError
from fer3d_plugins.extractors.cnn_covariance import map_regions
from fer3d_plugins.networks.spd import FactoredSpdNet, _Rectify
from fer3d_plugins.spd_heads.spdnet import SpdNet
from fitting import fitted, training_set


def feature_maps(count, channels=12, seed=0):
    """Odd scans vary more in the last channel, which is too faint for PCA to keep."""
    random = np.random.default_rng(seed)
    positions, regions = map_regions(6, 6, windows=2, size=0.6)
    items = []
    for index in range(count):
        scales = np.linspace(2, 1, channels)
        scales[-1] = 0.9 if index % 2 else 0.1
        observations = 3 + scales * random.normal(size=(36, channels))
        items.append(Covariances(positions, observations.astype("f4"), regions))
    return items


@pytest.mark.parametrize("between", [False, True])
def test_values_and_gradients_match_spd_learn_layer_by_layer(between):
    torch.manual_seed(0)
    items, scale, ridge, threshold = feature_maps(3, channels=40), 0.01, 2e-3, 8e-3
    bimaps = [BiMap(*sides, parametrized=False).double() for sides in pairwise([40, 30, 20, 10])]
    for bimap in bimaps:
        bimap.weight.data = torch.linalg.qr(torch.randn_like(bimap.weight)).Q
    matrices = torch.tensor(np.vstack([item.matrices() for item in items]))
    matrices = scale * matrices + ridge * torch.eye(40)
    for bimap in bimaps:
        matrices = bimap(matrices)
        if between or bimap is bimaps[-1]:
            matrices = ReEig(threshold)(matrices)
    wanted = LogEig()(matrices)

    weights = [bimap.weight[0].detach().float().requires_grad_() for bimap in bimaps]
    used = weights if between else [torch.linalg.multi_dot(weights)]
    found, clipped = FactoredSpdNet([], scale, ridge, threshold)(items, used)
    assert 0 < clipped < 1
    np.testing.assert_allclose(found.detach().flatten(0, 1), wanted.detach(), atol=1e-4)

    direction = torch.randn(wanted.shape)
    (wanted * direction).sum().backward()
    (found.flatten(0, 1) * direction).sum().backward()
    for weight, bimap in zip(weights, bimaps, strict=True):
        # Only changes that keep a weight orthonormal count; across them the ridge differs.
        ours, theirs = (
            along(weight.detach(), g.float()) for g in (weight.grad, bimap.weight.grad[0])
        )
        assert (ours - theirs).norm() < 1e-3 * theirs.norm()


def along(weight, gradient):
    inner = weight.T @ gradient
    return gradient - weight @ (inner + inner.T) / 2


def test_the_gradient_of_the_summed_logarithm_at_the_identity_is_all_ones():
    identity = torch.eye(5, requires_grad=True)
    _Rectify.apply(identity, 1e-4, True)[0].sum().backward()
    np.testing.assert_allclose(identity.grad, 1, atol=1e-6)


def test_no_epochs_give_the_principal_directions():
    items = feature_maps(20)
    head = fitted(SpdNet(sizes=(8, 3), epochs=0), training_set(items))
    pooled = np.mean([item.matrices() for item in items], axis=(0, 1))
    top, weight = np.linalg.eigh(pooled)[1][:, -3:], head.state["bimap_0"]
    np.testing.assert_allclose(weight @ weight.T, top @ top.T, atol=1e-4)
    assert head.state["scale"] == pytest.approx(1 / np.trace(pooled))


@pytest.mark.parametrize("between", [False, True])
def test_training_finds_what_pca_misses_and_stays_orthonormal(between):
    training = training_set(feature_maps(64))
    head = SpdNet(sizes=(12, 3), epochs=30, learning_rate=0.03, rectify_between=between)
    state = fitted(head, training).state
    weight = state["bimap_0"] @ state["bimap_1"] if between else state["bimap_0"]
    np.testing.assert_allclose(weight.T @ weight, np.eye(3), atol=1e-5)
    assert np.linalg.norm(weight[-1]) > 0.8
    assert np.mean(training.curves["loss"][-8:]) < 0.5 * training.curves["loss"][0]
    assert len(training.curves["clipped"]) == 120


def test_descriptors_depend_on_neither_batch_nor_unit_nor_form():
    items, head = feature_maps(32), SpdNet(sizes=(6, 4))

    def describe(scans):
        return fitted(head, training_set(scans)).transform(scans)[5].values

    wanted = describe(items)
    assert wanted.shape == (5, head.plan(Shape(32, 5, 12)).size)
    assert np.array_equal(fitted(head, training_set(items)).transform(items[5:6])[0].values, wanted)
    larger = [replace(item, observations=100 * item.observations) for item in items]
    dense = [Covariances(item.positions, dense=item.matrices()) for item in items]
    for other in (larger, dense):
        # An eigenvector's sign is arbitrary.
        np.testing.assert_allclose(abs(describe(other)), abs(wanted), atol=2e-3)


def test_a_constant_map_is_clipped_to_the_threshold():
    items = feature_maps(8)
    head = fitted(SpdNet(sizes=(2,), threshold=0.01), training_set(items))
    flat = replace(items[0], observations=np.ones((36, 12), "f4"))
    np.testing.assert_allclose(
        head.transform([flat])[0].values[0], np.log([0.01, 1, 0.01]), atol=1e-5
    )


def test_training_ends_at_max_steps():
    training = training_set(feature_maps(64))
    fitted(SpdNet(sizes=(3,), epochs=100, max_steps=5), training)
    assert len(training.curves["loss"]) == 5


def test_sizes_that_cannot_work_are_refused():
    with pytest.raises(UserError, match=r"250, .* 6 x 6"):
        SpdNet().plan(Shape(100, 40, 6))
    with pytest.raises(ValidationError, match="large to small"):
        SpdNet(sizes=(50, 100))
