from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from scipy.ndimage import map_coordinates

from fer3d import LANDMARK_NAMES, Record, Scan, Training, UserError
from fer3d_plugins.geometry.raster import Window, rasterize
from fer3d_plugins.head.flow import Flow
from fer3d_plugins.head.model import load_head, mean_landmarks, mirror_name
from fer3d_plugins.head.scanner import range_surface
from fer3d_plugins.head.warp import VIEW, frontal_face, sample
from fer3d_plugins.representations.face_view import FaceView
from fer3d_plugins.transforms.face_grid import FaceGrid


def head_scan(person=None, **actions):
    head = load_head()
    weights = np.array([actions.get(name, 0.0) for name in head.action_names])
    identity = np.random.default_rng(person).normal(size=len(head.identity_modes))
    cage = head.cage(identity * (person is not None), weights)
    landmarks = dict(zip(LANDMARK_NAMES, head.to_landmarks @ cage, strict=True))
    scan = Scan(head.to_surface @ cage, head.triangles, landmarks)
    return scan.moved(lambda points: points - landmarks["nose_tip"])


def fit(scans, **parameters):
    step, records = FaceGrid(**parameters), [Record(str(k), "a", "b") for k in range(len(scans))]
    step.fit(Training([frontal_face(scan) for scan in scans], records, ("b",)))
    return step


@cache
def fitted(**parameters):
    return fit([head_scan(person) for person in range(8)], **parameters)


def grid(scan, **parameters):
    return fitted(**parameters).transform([FaceView().apply(scan)])[0]


def ball(radius):
    window = Window.square(0, 0, 165, 330)
    x, y = window.centres()
    surface = range_surface(window, np.sqrt(radius**2 - x**2 - y**2) - radius, np.inf)
    return Scan(*surface, dict(zip(LANDMARK_NAMES, mean_landmarks(), strict=True)))


@pytest.mark.parametrize("limit", [0.5, 1000])
def test_a_ball_has_its_own_curvature(limit):
    step = fit([ball(200), ball(400)], flow=False, landmarks=False, limit=limit)
    [item] = step.transform([frontal_face(ball(120))])
    mean, deviation = (step.state[name][38, 30] for name in ("mean", "deviation"))
    np.testing.assert_allclose(mean, np.array([0, 1, 1]) * (1 / 200 + 1 / 400) / 2, atol=1e-4)
    expected = limit * np.tanh((np.array([0, 1, 1]) / 120 - mean) / deviation / limit)
    np.testing.assert_allclose(item.values - expected, 0, atol=0.1)


def test_sampling_agrees_with_scipy_within_and_beyond_the_view():
    rng = np.random.default_rng(0)
    image, places = rng.random((VIEW.rows, VIEW.columns, 2)), rng.uniform(-120, 120, (500, 2))
    at = VIEW.to_pixels(np.column_stack([places, np.zeros(500)])).T[1::-1]
    expected = [map_coordinates(image[..., c], at, order=1, mode="nearest") for c in range(2)]
    np.testing.assert_allclose(sample(image, places).T, expected, atol=1e-6)
    np.testing.assert_allclose(sample(image[..., 0], places), expected[0], atol=1e-6)


def test_the_flow_recovers_a_known_slide():
    def pattern(places):
        return np.sin(places / 4)

    def slide(places):
        return np.array([1.5, -1.0]) * np.cos(places[..., ::-1] / 25)

    window = Window(-40, 40, -50, 50, 50, 40)
    start, pixels = np.dstack(window.centres()), np.dstack(VIEW.centres())
    flow = Flow(window, pattern(start), np.full(start.shape, 100.0))
    found = flow.follow(pattern(pixels - slide(pixels)), start, 6)
    assert np.abs(found - slide(found) - start)[3:-3, 3:-3].max() < 0.2


def test_the_flow_makes_up_for_misplaced_landmarks():
    scan = head_scan(20)
    moved = {n: p + np.array([0, 2.0, 0]) * ("lip" in n) for n, p in scan.landmarks.items()}
    with_flow, without = (
        np.linalg.norm(
            np.subtract(
                *(
                    grid(one, flow=flow, landmarks=False).values
                    for one in (scan, replace(scan, landmarks=moved))
                )
            )
        )
        for flow in (True, False)
    )
    assert with_flow < without / 2


def test_a_mirror_image_gives_the_same():
    scan = head_scan(mouth_smile_left=1, brow_down_right=1)
    mirrored = scan.moved(lambda points: points * [-1, 1, 1])
    mirrored = replace(
        mirrored, landmarks={mirror_name(n): p for n, p in mirrored.landmarks.items()}
    )
    one, other, rest = (grid(s).values for s in (scan, mirrored, head_scan()))
    assert np.linalg.norm(one - other) < 0.05 * np.linalg.norm(one - rest)


def test_the_size_of_a_face_does_not_matter():
    scan = head_scan(jaw_open=0.4)
    larger = scan.moved(lambda points: 1.15 * points)
    np.testing.assert_allclose(grid(scan).values, grid(larger).values, atol=1e-2)


def test_the_grid_follows_an_opening_jaw():
    window, rest, opened = Window(-30, 30, -70, -16, 27, 30), head_scan(), head_scan(jaw_open=0.6)
    truth = rasterize(rest.vertices, rest.triangles, window).interpolate(opened.vertices[:, :2])
    still, warped = (
        np.linalg.norm(places - truth, axis=2).mean()
        for places in (np.dstack(window.centres()), frontal_face(opened).places(window))
    )
    assert warped < still / 4


def test_a_hole_changes_only_the_cells_around_it():
    scan = head_scan()
    away = np.linalg.norm(scan.vertices[scan.triangles[:, 0], :2] - [35, 0], axis=1) > 6
    whole, holed = (grid(s) for s in (scan, replace(scan, triangles=scan.triangles[away])))
    changed = np.abs(whole.values - holed.values).max(axis=1) > 0.3
    assert 0 < np.linalg.norm(whole.positions[changed] - [35, 0], axis=1).max() < 25


def test_one_training_face_is_enough():
    [item] = fit([head_scan()]).transform([frontal_face(head_scan(1))])
    assert np.isfinite(item.values).all()


def test_scans_that_are_not_aligned_or_not_whole_are_refused():
    scan = head_scan()
    with pytest.raises(UserError, match="needs an aligned scan"):
        FaceView().apply(scan.moved(lambda points: points + 30))
    with pytest.raises(UserError, match="covers only"):
        FaceView().apply(replace(scan, triangles=scan.triangles[:50]))
