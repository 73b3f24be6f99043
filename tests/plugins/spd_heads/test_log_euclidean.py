import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyriemann.geometry.distance import distance_logeuclid
from pyriemann.geometry.tangentspace import tangent_space

from fer3d import Covariances, Shape, UserError
from fer3d_plugins.spd_heads.log_euclidean import SHRINKAGE, LogEuclidean
from fitting import fitted, training_set


def patches(seed, regions=3, side=6):
    factors = np.random.default_rng(seed).normal(size=(regions, side, side + 2))
    return Covariances(np.zeros((regions, 3)), dense=factors @ factors.mT)


@given(st.integers(0, 1000), st.integers(1, 8))
def test_descriptors_match_pyriemann(seed, side):
    item = patches(seed, side=side)
    found = LogEuclidean(whiten=False).transform([item])[0].values
    matrices = item.dense + 1e-3 * np.eye(side)
    np.testing.assert_allclose(found, tangent_space(matrices, np.eye(side)), atol=1e-5)
    distance = distance_logeuclid(matrices[0], matrices[1])
    assert np.linalg.norm(found[0] - found[1]) == pytest.approx(distance, abs=1e-4)


def test_a_flat_patch_has_a_finite_descriptor():
    flat = Covariances(np.zeros((1, 3)), dense=np.diag([4.0, 0.0])[None])
    plain = LogEuclidean(whiten=False).transform([flat])[0].values
    np.testing.assert_allclose(plain, np.log([[4.001, 1, 0.001]]), atol=1e-6)
    whitened = fitted(LogEuclidean(), training_set([flat] * 4)).transform([flat])[0].values
    np.testing.assert_allclose(whitened, 0, atol=1e-3)


def test_whitening_evens_out_each_region_on_the_training_side():
    items = [patches(seed) for seed in range(200)]
    plain, white = (
        np.array([d.values[1] for d in fitted(head, training_set(items)).transform(items)])
        for head in (LogEuclidean(whiten=False), LogEuclidean())
    )
    before = np.linalg.eigvalsh(np.corrcoef(plain.T))
    after = np.linalg.eigvalsh(white.T @ white / len(white))
    np.testing.assert_allclose(after, before / (before + SHRINKAGE), atol=1e-4)


def test_what_cannot_be_whitened_is_refused():
    with pytest.raises(UserError, match=r"512\. Use the SPD head spdnet"):
        LogEuclidean().plan(Shape(100, 5, 512))
    with pytest.raises(UserError, match="4 regions and another 3"):
        fitted(LogEuclidean(), training_set([patches(0), patches(1, regions=4)]))
