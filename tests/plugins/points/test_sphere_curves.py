import igl
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fer3d_plugins.points.sphere_curves import sample_curves


def plane(cells, half=16.0):
    x, y = np.meshgrid(*[np.linspace(-half, half, cells + 1)] * 2)
    at = np.arange(x.size).reshape(x.shape)
    quads = np.stack([at[:-1, :-1], at[:-1, 1:], at[1:, 1:], at[1:, :-1]], -1).reshape(-1, 4)
    return np.c_[x.ravel(), y.ravel(), np.zeros(x.size)], quads[:, [0, 1, 2, 0, 2, 3]].reshape(
        -1, 3
    )


def curve(vertices, triangles, centre, radius, count):
    return sample_curves(vertices, triangles, np.array([centre]), [radius], np.array([[count]]))


def circle(radius, angles):
    return radius * np.c_[-np.sin(angles), np.cos(angles), np.zeros(len(angles))]


@pytest.mark.parametrize("cells", [1, 2, 7, 32])
@pytest.mark.parametrize(
    ("centre", "radius"), [((0, 0, 0), 5), ((0, 0, 3), 5), ((8, -8, 0), 2), ((0.3, 0.1, -1), 11)]
)
def test_a_plane_gives_a_regular_polygon_from_the_top(cells, centre, radius):
    """Among these are vertices on the sphere, tangent edges and a circle within one triangle."""
    expected = circle(np.sqrt(radius**2 - centre[2] ** 2), np.arange(12) * np.pi / 6)
    found = curve(*plane(cells), centre, radius, 12)
    np.testing.assert_allclose(found, expected + np.array([*centre[:2], 0]), atol=1e-6)


def test_points_spread_over_the_arcs_beside_a_gap():
    vertices, triangles = plane(32)
    kept = triangles[np.abs(vertices[triangles, 1].mean(1)) > 2]
    gap = np.arcsin(2 / 10)
    along = np.arange(11) * (2 * np.pi - 4 * gap) / 11
    skipped = 2 * gap * np.floor((along + np.pi / 2 - gap) / (np.pi - 2 * gap))
    found = curve(vertices, kept, (0, 0, 0), 10, 11)
    np.testing.assert_allclose(found, circle(10, along + skipped), atol=1e-6)


def test_a_fold_is_followed_along_its_arcs():
    """The sheet doubles back twice, so the curve's order is not that of its bearings."""
    profile = np.array([[-16, 0], [3, 0], [1, 1], [16, 1.5]])
    vertices = np.array([[x, y, z] for x, z in profile for y in (-16, 16)])
    triangles = np.array([[k, k + 1, k + 2] for k in range(6)])
    points = curve(vertices, triangles, (0, 0, 0), 8, 400)
    steps = np.linalg.norm(points - np.roll(points, 1, axis=0), axis=1)
    assert steps.max() < 1.001 * np.median(steps)
    assert (steps < 0.999 * np.median(steps)).sum() <= 4


def test_a_sphere_that_misses_gives_nan():
    assert np.isnan(curve(*plane(4), (0, 0, 6), 5, 3)).all()


@given(st.integers(0, 2**32 - 1), st.floats(3, 15), st.booleans())
def test_rough_torn_meshes_give_exact_points_however_they_are_written(seed, radius, unwelded):
    rng = np.random.default_rng(seed)
    vertices, triangles = plane(12)
    vertices += rng.normal(0, 0.7, vertices.shape)
    triangles = np.vstack([triangles[rng.random(len(triangles)) > 0.05], [[80, 80, 81]]])
    centre = rng.uniform(-1, 1, 3)
    points = curve(vertices, triangles, centre, radius, 25)
    np.testing.assert_allclose(np.linalg.norm(points - centre, axis=1), radius, atol=1e-8)
    assert igl.point_mesh_squared_distance(points, vertices, triangles[:-1])[0].max() < 1e-14
    if unwelded:
        vertices = vertices[triangles.ravel()]
        triangles = np.arange(len(vertices)).reshape(-1, 3)
    order = rng.permutation(len(vertices))
    triangles = rng.permuted(rng.permutation(np.argsort(order)[triangles]), axis=1)
    np.testing.assert_allclose(
        curve(vertices[order], triangles, centre, radius, 25), points, atol=1e-7
    )
