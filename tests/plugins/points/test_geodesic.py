import igl
import numpy as np
import pytest
import trimesh

from demo_faces import aligned_face
from fer3d_plugins.points.geodesic import geodesic_midpoint


def test_the_midpoint_on_a_sphere_is_on_the_great_circle():
    ball = trimesh.creation.icosphere(5, 50)
    ends = np.array([[0.6, 0.5, 0.7], [0.3, -0.6, 0.8]])
    ends *= 50 / np.linalg.norm(ends, axis=1, keepdims=True)
    expected = 50 * ends.sum(0) / np.linalg.norm(ends.sum(0))
    assert np.linalg.norm(geodesic_midpoint(ball.vertices, ball.faces, *ends) - expected) < 0.4


@pytest.mark.parametrize("name", ["S001_neutral", "S002_happiness_4"])
def test_the_cheek_point_halves_libigls_exact_geodesic(name):
    face = aligned_face(name, noise=0)
    ends = face.points(["left_eye_outer", "mouth_left"])
    ends = np.linalg.norm(face.vertices - ends[:, None], axis=2).argmin(1)
    middle = geodesic_midpoint(face.vertices, face.triangles, *face.vertices[ends])
    squared, (inside,), (middle,) = igl.point_mesh_squared_distance(
        middle[None], face.vertices, face.triangles
    )
    assert squared[0] < 0.2**2
    new, corners = len(face.vertices), face.triangles[inside]
    fan = [[corners[k - 1], corners[k], new] for k in range(3)]
    vertices = np.vstack([face.vertices, middle])
    triangles = np.vstack([np.delete(face.triangles, inside, axis=0), fan]).astype(np.int64)

    def distances(source, targets):
        return igl.exact_geodesic(vertices, triangles, VS=np.array([source]), VT=np.array(targets))

    whole, halves = distances(ends[0], ends[1:])[0], distances(new, ends)
    np.testing.assert_allclose(halves, whole / 2, atol=0.4)
    assert halves.sum() < whole + 0.05


def test_no_surface_gives_no_midpoint():
    ball = trimesh.creation.icosphere(1, 5)
    ends = np.array([[100.0, 0, 0], [100, 50, 0]])
    assert geodesic_midpoint(ball.vertices, ball.faces, *ends) is None
    assert geodesic_midpoint(ball.vertices, ball.faces, ends[0], ends[0]) is None
