import igl
import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from fer3d_plugins.geometry.clipping import clip
from fer3d_plugins.geometry.normals import normals_and_areas
from fer3d_plugins.geometry.polygons import area_vector, triangulate
from fer3d_plugins.geometry.sampling import farthest_points
from fer3d_plugins.geometry.topology import BORDER, BRANCH, border_loops, twins, vertex_neighbours
from fer3d_plugins.geometry.winding import weld, wind_outward
from surfaces import area, dome, flat, sheet


def test_normals_areas_and_neighbours_match_libigl():
    vertices, triangles = sheet(dome, 10, jitter=0.2)
    normals, areas = normals_and_areas(vertices, triangles)
    by_area = igl.PER_VERTEX_NORMALS_WEIGHTING_TYPE_AREA
    np.testing.assert_allclose(normals, igl.per_vertex_normals(vertices, triangles, by_area))
    mass = igl.massmatrix(vertices, triangles, igl.MASSMATRIX_TYPE_BARYCENTRIC)
    np.testing.assert_allclose(areas, mass.diagonal())
    starts, neighbours = vertex_neighbours(triangles, len(vertices))
    found = [sorted(ring) for ring in np.split(neighbours, starts[1:-1])]
    assert found == igl.adjacency_list(triangles)


def test_an_edge_of_three_triangles_is_neither_paired_nor_a_border():
    twin = twins(np.array([[0, 1, 2], [1, 0, 3], [0, 1, 4], [2, 1, 5]]))
    assert twin[[0, 3, 6]].tolist() == [BRANCH] * 3
    assert twin[[1, 9, 2]].tolist() == [9, 1, BORDER]


def test_holes_that_touch_at_a_vertex_are_two_loops():
    vertices, triangles = sheet(flat, 1, side=6)
    x, y, _ = vertices[triangles].mean(axis=1).T
    loops = border_loops(triangles[~((abs(x) < 1) & (abs(y) < 1) & (x * y > 0))])
    assert sorted(map(len, loops)) == [4, 4, 24]


@given(st.integers(0, 1000))
def test_a_soup_with_repeats_and_mixed_winding_becomes_a_solid(seed):
    ball = trimesh.creation.icosphere(1)
    rng = np.random.default_rng(seed)
    vertices = np.concatenate([ball.triangles, ball.triangles[:9], ball.triangles + 5]).reshape(
        -1, 3
    )
    soup = rng.permuted(np.arange(len(vertices)).reshape(-1, 3), axis=1)
    triangles = wind_outward(vertices, weld(vertices, soup), np.zeros(3))
    assert len(triangles) == 2 * len(ball.faces)
    assert trimesh.Trimesh(vertices, triangles).volume == pytest.approx(2 * ball.volume)


@given(st.floats(-40, 40))
def test_clipping_keeps_the_exact_area_in_one_joined_piece(at):
    vertices, triangles = sheet(flat, 20)
    vertices, triangles = clip(vertices, triangles, vertices[:, 0] - at)
    assert area(vertices, triangles) == pytest.approx(120 * (60 + at))
    (loop,) = border_loops(triangles)
    assert area_vector(vertices[loop])[2] == pytest.approx(-120 * (60 + at))


@given(st.integers(3, 60), st.integers(0, 1000))
def test_triangles_cover_a_concave_outline_once(count, seed):
    angles = np.linspace(0, 2 * np.pi, count, endpoint=False)
    radii = np.random.default_rng(seed).uniform(0.3, 1, count)
    outline = np.column_stack([radii * np.cos(angles), radii * np.sin(angles), 0 * radii])
    assert area(outline, triangulate(outline)) == pytest.approx(area_vector(outline)[2])


def test_each_sampled_point_is_the_farthest_from_those_before():
    points = np.random.default_rng(0).normal(size=(200, 3))
    chosen = farthest_points(points, 20, first=7)
    assert chosen[0] == 7
    for n in range(1, 20):
        assert chosen[n] == cdist(points, points[chosen[:n]]).min(axis=1).argmax()
