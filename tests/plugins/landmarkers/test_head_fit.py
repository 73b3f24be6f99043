from dataclasses import replace

import numpy as np
import pytest
import trimesh
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from fer3d import LANDMARK_NAMES, Scan, UserError
from fer3d_plugins.datasets.demo import Demo
from fer3d_plugins.files.scan import read_scan
from fer3d_plugins.geometry.similarity import Similarity
from fer3d_plugins.head.model import load_head, mean_landmarks, mirror_name
from fer3d_plugins.landmarkers.head_fit import HeadFitLandmarker

FIVE = ("right_eye_inner", "left_eye_inner", "nose_tip", "mouth_right", "mouth_left")
DEMO = Demo(subjects=7, intensities=(4,), seed=3)


def place(scan, names=LANDMARK_NAMES):
    found = HeadFitLandmarker().apply(replace(scan, landmarks={}))
    assert (tuple(found.points), found.source) == (LANDMARK_NAMES, "automatic")
    return np.array([found.points[name] for name in names])


def errors(scan, names=LANDMARK_NAMES):
    return np.linalg.norm(place(scan, names) - scan.points(names), axis=1)


def only(scan, names):
    return replace(scan, landmarks={name: scan.landmarks[name] for name in names})


def cut(scan, kept):
    return replace(scan, triangles=scan.triangles[kept[scan.triangles].all(axis=1)])


def from_mesh(mesh):
    return Scan(np.array(mesh.vertices), np.array(mesh.faces))


def whole_head():
    head = load_head()
    landmarks = dict(zip(LANDMARK_NAMES, mean_landmarks(), strict=True))
    return Scan(head.to_surface @ head.mean, head.triangles, landmarks)


def blob(seed, radius=1.0, waviness=4.0):
    rng, mesh = np.random.default_rng(seed), trimesh.creation.icosphere(5)
    waves = np.sin(mesh.vertices @ rng.normal(0, waviness, (3, 20)) + rng.uniform(0, 6, 20))
    mesh.vertices *= radius * (1 + 0.15 / waviness * waves.sum(axis=1, keepdims=True))
    return mesh


@pytest.fixture(scope="module")
def face():
    return DEMO.load(DEMO.records()[4])


@pytest.mark.parametrize("record", DEMO.records()[::8], ids=lambda record: record.label)
def test_points_follow_the_strongest_expressions(record):
    gaps = errors(DEMO.load(record))
    assert gaps.mean() < 2
    assert gaps.max() < 6


@settings(max_examples=5)
@given(seed=st.integers(0, 1000), exponent=st.floats(-4, 4))
def test_pose_and_unit_change_nothing(face, seed, exponent):
    rng, scale = np.random.default_rng(seed), 10**exponent
    move = Similarity(Rotation.random(rng=rng).as_matrix(), rng.normal(0, 500 * scale, 3), scale)
    np.testing.assert_allclose(move.inverse()(place(face.moved(move))), place(face), atol=0.01)


def test_winding_order_and_loose_vertices_hardly_matter(face):
    rng = np.random.default_rng(0)
    triangles = np.vstack([rng.permuted(rng.permutation(face.triangles), axis=1), [[0, 0, 1]]])
    messy = Scan(np.vstack([face.vertices, [[1e6, 0, 0]]]), triangles)
    assert np.linalg.norm(place(messy) - place(face), axis=1).mean() < 0.5


def test_a_bust_with_hair_and_shoulders():
    head = whole_head()
    hair = blob(0, 92, waviness=12).apply_translation([0, 60, -125])
    shoulders = blob(1, 100).apply_scale([2.2, 1.1, 1.1]).apply_translation([0, -215, -120])
    bust = trimesh.Trimesh(head.vertices, head.triangles) + hair + shoulders
    assert errors(replace(from_mesh(bust), landmarks=head.landmarks)).mean() < 1.5


def test_a_depth_cameras_noise(face):
    noise = np.random.default_rng(0).normal(0, [0, 0, 2], face.vertices.shape)
    assert errors(replace(face, vertices=face.vertices + noise)).mean() < 2.5


def test_a_coarse_mesh():
    head = whole_head()
    _, cell = np.unique(head.vertices // 7, axis=0, return_inverse=True)
    vertices = np.array([np.bincount(cell, x) for x in head.vertices.T]) / np.bincount(cell)
    assert errors(Scan(vertices.T, cell[head.triangles], head.landmarks)).mean() < 3


def test_half_a_face():
    head = whole_head()
    assert errors(cut(head, head.vertices[:, 0] < 15)).mean() < 3


@pytest.mark.parametrize("names", [FIVE, FIVE[:2], ("nose_tip",), LANDMARK_NAMES[:16]], ids=len)
def test_given_points_stay_exactly(face, names):
    found = HeadFitLandmarker().apply(only(face, names))
    assert found.source == "file+automatic"
    assert all(np.array_equal(found.points[name], face.landmarks[name]) for name in names)
    assert np.linalg.norm(np.array(list(found.points.values())) - face.points(), axis=1).mean() < 2


def test_given_points_replace_the_search_and_draw_their_neighbours(face, monkeypatch):
    monkeypatch.delattr("fer3d_plugins.head.locate.guess_poses")
    five = only(face, FIVE)
    raised = {**five.landmarks, "mouth_left": face.landmarks["mouth_left"] + [0, 4, 0]}
    before, after = (
        HeadFitLandmarker().apply(scan).points for scan in (five, replace(five, landmarks=raised))
    )
    assert (after["inner_mouth_left"] - before["inner_mouth_left"])[1] > 2
    assert np.linalg.norm(after["right_eye_outer"] - before["right_eye_outer"]) < 0.7


def test_given_points_that_contradict_the_face_are_refused(face):
    swapped = {mirror_name(name): face.landmarks[name] for name in FIVE}
    with pytest.raises(UserError, match="Correct their names"):
        HeadFitLandmarker().apply(replace(face, landmarks=swapped))


FACELESS = {
    "sphere": lambda: from_mesh(trimesh.creation.icosphere(4)),
    "box": lambda: from_mesh(trimesh.creation.box()),
    "torus": lambda: from_mesh(trimesh.creation.torus(3, 1)),
    "plane": lambda: Scan(
        np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0], [1, 1, 0]]), np.array([[0, 1, 2], [1, 3, 2]])
    ),
    "sliver": lambda: Scan(np.array([[0, 0, 0], [1e6, 0, 0], [0, 1e-6, 0]]), np.array([[0, 1, 2]])),
    "no area": lambda: Scan(np.zeros((3, 3)), np.array([[0, 1, 2]])),
    "no triangles": lambda: Scan(np.eye(3), np.empty((0, 3))),
    "noise": lambda: Scan(
        np.random.default_rng(0).normal(size=(3000, 3)), np.arange(3000).reshape(-1, 3)
    ),
    "back of a head": lambda: cut(
        replace(whole_head(), landmarks={}), whole_head().vertices[:, 2] < -70
    ),
    "blob": lambda: from_mesh(blob(0)),
    "rough blob": lambda: from_mesh(blob(1, waviness=8)),
    "blob with landmarks": lambda: replace(
        from_mesh(blob(2, 60)), landmarks=only(whole_head(), FIVE).landmarks
    ),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", FACELESS)
def test_a_mesh_without_a_face_is_refused(kind):
    with pytest.raises(UserError, match="no face was found"):
        HeadFitLandmarker().apply(FACELESS[kind]())


@pytest.mark.parametrize("truth", ["james.ibug68.txt", "demo_face.five.csv"])
def test_real_scans(shared, truth):
    folder = shared / "data" / "scans"
    scan = read_scan(folder / f"{truth.split('.')[0]}.obj", folder / truth)
    names = [n for n in (*FIVE, "right_eye_outer", "left_eye_outer") if n in scan.landmarks]
    assert errors(scan, names).mean() < 3
