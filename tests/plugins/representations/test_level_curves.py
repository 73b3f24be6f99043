from dataclasses import replace

import igl
import numpy as np
import pytest
from pydantic import ValidationError

from demo_faces import aligned_face
from fer3d import UserError
from fer3d_plugins.representations.level_curves import LevelCurves


@pytest.fixture
def face():
    return aligned_face("S002_surprise_4")


def off_mesh(points, scan):
    squared = igl.point_mesh_squared_distance(points.astype(float), scan.vertices, scan.triangles)
    return np.sqrt(squared[0].max())


def with_landmark(scan, name, shift):
    return replace(scan, landmarks={**scan.landmarks, name: scan.landmarks[name] + shift})


def test_points_lie_on_the_mesh_at_their_radius(face):
    cloud = LevelCurves().apply(face)
    centres = LevelCurves(points=70, curves=0).apply(face).points
    distances = np.linalg.norm(cloud.points - centres[cloud.attributes["centre"]], axis=1)
    assert off_mesh(cloud.points, face) < 1e-4
    np.testing.assert_allclose(distances, cloud.attributes["radius"], atol=1e-4)
    radii, counts = np.unique(distances.round(3), return_counts=True)
    assert (radii.tolist(), counts.tolist()) == ([5, 10, 15, 20], [320, 640, 960, 1280])


@pytest.mark.parametrize("total", [1, 69, 204, 3200, 3201])
def test_any_total_is_shared_evenly(face, total):
    cloud = LevelCurves(points=total).apply(face)
    assert cloud.points.shape == (total, 3)
    assert cloud.attributes["slot"].tolist() == list(range(total))
    assert np.ptp(np.bincount(cloud.attributes["centre"], minlength=70)) <= 1


def test_both_readings_of_204(face):
    landmarks = LevelCurves(points=68, curves=0, cheeks=False).apply(face)
    np.testing.assert_allclose(landmarks.points, face.points()[:68], atol=1e-4)
    threes = LevelCurves(points=204, curves=1, cheeks=False).apply(face)
    assert np.bincount(threes.attributes["centre"]).tolist() == [3] * 68
    with pytest.raises(ValidationError, match="Set points = 70"):
        LevelCurves(curves=0)


def test_vertex_order_and_winding_have_no_effect(face):
    rng = np.random.default_rng(0)
    order = rng.permutation(len(face.vertices))
    triangles = rng.permuted(rng.permutation(np.argsort(order)[face.triangles]), axis=1)
    shuffled = replace(face, vertices=face.vertices[order], triangles=triangles)
    curves = LevelCurves()
    np.testing.assert_allclose(curves.apply(shuffled).points, curves.apply(face).points, atol=1e-4)


def test_a_sphere_that_misses_gives_the_nearest_vertex(face):
    lifted = with_landmark(face, "right_eye_inner", [0, 0, 25])
    cloud = LevelCurves().apply(lifted)
    nearest = np.linalg.norm(face.vertices - lifted.points()[0], axis=1).min()
    assert nearest > 5
    assert cloud.attributes["radius"][0] == pytest.approx(nearest)
    assert off_mesh(cloud.points, face) < 1e-4


def test_a_landmark_far_from_the_mesh_is_named(face):
    with pytest.raises(UserError, match=r"upper_lip_3 is \d+ mm from the mesh"):
        LevelCurves().apply(with_landmark(face, "upper_lip_3", [0, 0, 80]))


def test_a_scan_in_metres_is_refused(face):
    with pytest.raises(UserError, match="align"):
        LevelCurves().apply(face.moved(lambda points: points / 1000))
