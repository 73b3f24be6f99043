import numpy as np
import pytest

from fer3d import PointSet, Shape, UserError
from fer3d_plugins.extractors.patch_covariance import PatchCovariance
from fer3d_plugins.representations.curvature import Surface
from surfaces import as_aligned, flat, sheet


def surface(height, spacing, side=160):
    return Surface().apply(as_aligned(*sheet(height, spacing, side, jitter=0.2)))


def hills(x, y):
    return 8 * np.sin(x / 15) * np.cos(y / 11)


@pytest.mark.parametrize("placement", ["fixed", "farthest"])
def test_matches_numpy(placement):
    cloud = surface(hills, 3)
    found = PatchCovariance(placement=placement).apply(cloud)
    points, named = cloud.points.astype(float), cloud.attributes
    middle = (points.min(axis=0) + points.max(axis=0)) / 2
    radius = 0.15 * np.linalg.norm(points - middle, axis=1).max()
    curvatures = 100 * np.column_stack([named["curvedness"], named["mean_curvature"]])
    features = np.column_stack([points, curvatures, np.linalg.norm(points, axis=1)])
    for centre, matrix in zip(found.positions, found.matrices(), strict=True):
        inside = np.linalg.norm(points - centre, axis=1) < radius
        expected = np.cov(features[inside].T, aweights=named["area"][inside], ddof=0)
        np.testing.assert_allclose(matrix, expected, atol=1e-4)
    x, y, z = found.positions.T
    np.testing.assert_allclose(z, hills(x, y), atol=2)


def test_mesh_density_hardly_matters():
    fine, coarse = (PatchCovariance().apply(surface(hills, s)).matrices() for s in (0.8, 2))
    assert np.linalg.norm(fine - coarse) < 0.05 * np.linalg.norm(fine)


def test_flat_and_empty_patches_are_finite():
    found = PatchCovariance(radius=10, radius_unit="mm").apply(surface(flat, 0.5, side=60))
    matrices, (x, y, _) = found.matrices(), found.positions.T
    disc = matrices[np.hypot(x, y).argmin()]
    np.testing.assert_allclose(np.diag(disc)[:5], [25, 25, 0, 0, 0], atol=0.3)
    assert not matrices[0].any()
    assert np.isfinite(matrices).all()


@pytest.mark.parametrize("patches", [1, 7, 40, 101])
def test_gives_the_planned_shape_at_distinct_places(patches):
    step = PatchCovariance(patches=patches)
    found, plan = step.apply(surface(hills, 8)), step.plan(Shape(1))
    assert found.matrices().shape == (plan.count, plan.size, plan.size)
    assert len(np.unique(found.positions[:, :2], axis=0)) == patches


def test_points_without_curvature_are_refused():
    with pytest.raises(UserError, match='"surface"'):
        PatchCovariance().apply(PointSet(np.zeros((5, 3))))
