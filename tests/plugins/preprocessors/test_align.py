from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from fer3d import LANDMARK_NAMES, Scan, UserError
from fer3d_plugins.geometry.normals import vertex_normals
from fer3d_plugins.preprocessors.align import Align
from surfaces import as_aligned, dome, head, sheet

FIVE = ("right_eye_inner", "left_eye_inner", "nose_tip", "mouth_right", "mouth_left")


def keeping(scan, names):
    return replace(scan, landmarks={name: scan.landmarks[name] for name in names})


def posed(scan, seed, scale=1.0):
    return scan.moved(lambda p: scale * (Rotation.random(random_state=seed).apply(p) + 300))


@pytest.fixture(scope="module")
def face():
    return as_aligned(*sheet(dome, 10))


@given(st.integers(0, 1000), st.sampled_from([1, 0.1, 0.001, 1 / 25.4]), st.floats(0.85, 1.15))
def test_any_pose_and_unit_gives_the_face_at_its_true_size(face, seed, unit, size):
    found = Align().apply(posed(face, seed, unit * size))
    np.testing.assert_allclose(found.vertices, size * face.vertices, atol=1e-4)
    np.testing.assert_allclose(found.landmarks["nose_tip"], 0, atol=1e-9)


@pytest.mark.parametrize("scale", [1e-6, 0.0123, 0.4, 7, 1e4])
def test_an_arbitrary_scale_becomes_the_templates(face, scale):
    found = Align().apply(posed(face, 1, scale))
    np.testing.assert_allclose(found.vertices, face.vertices, atol=1e-4)


@pytest.mark.parametrize("names", [FIVE, LANDMARK_NAMES[:-1]])
def test_some_landmarks_suffice(face, names):
    found = Align().apply(posed(keeping(face, names), 2))
    np.testing.assert_allclose(found.vertices, face.vertices, atol=1e-4)
    assert tuple(found.landmarks) == names


def test_the_widest_scream_moves_the_eyes_under_three_millimetres():
    scan = head(jaw_open=1, brow_inner_up=1, mouth_stretch_left=1, mouth_stretch_right=1)
    eyes = [name for name in LANDMARK_NAMES if "eye" in name]
    found = Align().apply(posed(scan, 3))
    assert np.linalg.norm(found.points(eyes) - scan.points(eyes), axis=1).max() < 3


def test_triangles_come_to_face_outward(face):
    found = Align().apply(replace(face, triangles=face.triangles[:, ::-1]))
    assert (vertex_normals(found.vertices, found.triangles)[:, 2] > 0).all()


@pytest.mark.parametrize("names", [FIVE, LANDMARK_NAMES])
def test_mirrored_landmarks_are_refused(face, names):
    with pytest.raises(UserError, match="mirrored"):
        Align().apply(keeping(face, names).moved(lambda points: points * [-1, 1, 1]))


@pytest.mark.parametrize(
    "spoil", [np.random.default_rng(0).permutation, np.zeros_like, lambda points: points * np.nan]
)
def test_landmarks_of_no_face_are_refused(face, spoil):
    landmarks = dict(zip(LANDMARK_NAMES, spoil(face.points()), strict=True))
    with pytest.raises(UserError, match="fit no face"):
        Align().apply(replace(face, landmarks=landmarks))


@pytest.mark.parametrize("names", [(), FIVE[:3], [n for n in LANDMARK_NAMES if "lip" in n]])
def test_too_few_landmarks_are_refused(face, names):
    with pytest.raises(UserError, match="don't fix the face's pose"):
        Align().apply(keeping(face, names))


def test_a_mesh_without_triangles_is_refused(face):
    with pytest.raises(UserError, match="no triangle"):
        Align().apply(Scan(face.vertices, np.zeros((0, 3)), face.landmarks))
