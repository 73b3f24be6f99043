import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from fer3d_plugins.geometry.similarity import fit_similarity


@given(st.integers(0, 1000), st.floats(1e-3, 1e3))
def test_recovers_a_move_and_ignores_points_without_weight(seed, scale):
    rng = np.random.default_rng(seed)
    source = rng.normal(size=(8, 3))
    target = scale * Rotation.random(random_state=seed).apply(source) + 5
    move = fit_similarity(source, target + np.eye(8, 3), np.r_[0, 0, 0, rng.uniform(1, 2, 5)])
    np.testing.assert_allclose(move(source), target, atol=1e-8)
    np.testing.assert_allclose(move.inverse()(target), source, atol=1e-8)


def test_a_rigid_fit_to_a_mirror_image_is_scipys_rotation():
    source = np.random.default_rng(0).normal(size=(9, 3))
    source -= source.mean(axis=0)
    move = fit_similarity(source, -2 * source, rigid=True)
    expected = Rotation.align_vectors(-source, source)[0].as_matrix()
    np.testing.assert_allclose(move.rotation, expected, atol=1e-10)
    assert move.scale == 1
