from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

import fer3d
from fer3d_plugins.augmenters.corruptions import Noise, Occlusion, Pose, Resolution
from fer3d_plugins.geometry.normals import normals_and_areas
from fer3d_plugins.geometry.similarity import Similarity
from fer3d_plugins.preprocessors.frame import alignment

TO_METRES = Similarity(Rotation.from_rotvec([2, -1, 0.5]).as_matrix(), np.array([3, 1, -2]), 1e-3)


@pytest.fixture(scope="module")
def face():
    scan = fer3d.load_dataset("demo", subjects=1, noise=0)[0]
    return scan.moved(alignment(scan))


def corrupted(corruption, scan, seed=0):
    """Corrupted in metres and in another pose, as a raw file might be, and brought back."""
    return corruption.build([scan.moved(TO_METRES)], seed=seed).moved(TO_METRES.inverse())


def front_area(scan):
    normals, areas = normals_and_areas(scan.vertices, scan.triangles)
    return abs(normals[:, 2] @ areas)


def test_noise_is_in_millimetres_along_depth_with_or_without_landmarks(face):
    for scan in (face, replace(face, landmarks={})):
        noisy = corrupted(Noise(sigma=2), scan)
        spread = (noisy.vertices - face.vertices).std(axis=0)
        np.testing.assert_allclose(spread, [0, 0, 2], atol=0.15)
        assert noisy.landmarks.keys() == scan.landmarks.keys()


def test_draws_follow_the_scan_and_the_seed_but_not_the_level(face):
    def moves(sigma, scan=face, seed=0):
        return (corrupted(Noise(sigma=sigma), scan, seed).vertices - scan.vertices)[:, 2]

    np.testing.assert_allclose(moves(3), 3 * moves(1), atol=1e-6)
    for other in (moves(1, seed=1), moves(1, face.moved(lambda points: points + 1))):
        assert abs(np.corrcoef(moves(1), other)[0, 1]) < 0.05


def test_noise_tears_no_seam(face):
    corners = face.vertices[face.triangles.ravel()]
    soup = replace(face, vertices=corners, triangles=np.arange(len(corners)).reshape(-1, 3))
    noisy = corrupted(Noise(), soup)
    assert len(np.unique(noisy.vertices.round(6), axis=0)) == len(face.vertices)


def test_pose_turns_the_head_and_loses_the_far_side(face):
    turned = corrupted(Pose(degrees=50), face)
    back = alignment(turned)
    yaw = Rotation.from_matrix(back.rotation).as_rotvec(degrees=True)
    np.testing.assert_allclose(np.abs(yaw), [0, 50, 0], atol=1e-4)
    seen = back(turned.vertices)
    assert KDTree(face.vertices).query(seen)[0].max() < 8
    hidden = KDTree(seen).query(face.vertices)[0] > 3
    far = face.vertices[:, 0] * np.sign(yaw[1]) < 0
    assert hidden[far].mean() > 0.3
    assert hidden[~far].mean() < 0.02


def test_occlusion_removes_a_disc(face):
    lost = front_area(face) - front_area(corrupted(Occlusion(diameter=30), face))
    assert lost == pytest.approx(np.pi * 15**2, rel=0.05)
    with pytest.raises(fer3d.UserError, match="none of its surface"):
        corrupted(Occlusion(diameter=300), replace(face, triangles=face.triangles[9000:9100]))


def test_resolution_sets_the_grid(face):
    coarse = corrupted(Resolution(spacing=5), face)
    np.testing.assert_allclose(np.diff(np.unique(coarse.vertices[:, 0].round(4))), 5, atol=1e-3)
    assert front_area(coarse) == pytest.approx(front_area(face), rel=0.15)
    np.testing.assert_allclose(coarse.points(), face.points(), atol=1e-6)
