from dataclasses import replace

import numpy as np
import pytest

from fer3d import LANDMARK_NAMES, Scan, UserError
from fer3d_plugins.geometry.raster import Window, rasterize
from fer3d_plugins.head.model import load_head, mean_landmarks, mirror_name
from fer3d_plugins.head.scanner import range_surface
from fer3d_plugins.head.warp import frontal_face
from fer3d_plugins.representations.face_grid import FaceGrid

MEASURES = ["slope", "crease"]


def head_scan(**actions):
    head = load_head()
    weights = np.array([actions.get(name, 0.0) for name in head.action_names])
    cage = head.cage(np.zeros(len(head.identity_modes)), weights)
    landmarks = dict(zip(LANDMARK_NAMES, head.to_landmarks @ cage, strict=True))
    return Scan(head.to_surface @ cage, head.triangles, landmarks)


def test_a_ball_has_its_own_normals_and_curvature():
    radius, window = 120.0, Window.square(0, 0, 165, 330)
    x, y = window.centres()
    ball = range_surface(window, np.sqrt(radius**2 - x**2 - y**2) - radius, np.inf)
    scan = Scan(*ball, dict(zip(LANDMARK_NAMES, mean_landmarks(), strict=True)))
    slope, crease = (FaceGrid(measure=m, landmarks=False).apply(scan) for m in MEASURES)
    np.testing.assert_allclose(slope.values[:, :2], slope.positions / radius, atol=2e-3)
    np.testing.assert_allclose(crease.values**2 - 0.005 - [0, 1 / radius, 1 / radius], 0, atol=3e-4)


@pytest.mark.parametrize("measure", MEASURES)
def test_a_mirror_image_gives_the_same(measure):
    scan = head_scan(mouth_smile_left=1, brow_down_right=1)
    mirrored = scan.moved(lambda points: points * [-1, 1, 1])
    mirrored = replace(
        mirrored, landmarks={mirror_name(n): p for n, p in mirrored.landmarks.items()}
    )
    one, other, rest = (
        FaceGrid(measure=measure).apply(s).values for s in (scan, mirrored, head_scan())
    )
    assert np.linalg.norm(one - other) < 0.05 * np.linalg.norm(one - rest)


def test_the_size_of_a_face_does_not_matter():
    scan = head_scan(jaw_open=0.4)
    larger = scan.moved(lambda points: 1.15 * points)
    np.testing.assert_allclose(
        FaceGrid().apply(scan).values, FaceGrid().apply(larger).values, atol=1e-3
    )


def test_the_grid_follows_an_opening_jaw():
    grid, rest, opened = Window(-30, 30, -70, -16, 27, 30), head_scan(), head_scan(jaw_open=0.6)
    truth = rasterize(rest.vertices, rest.triangles, grid).interpolate(opened.vertices[:, :2])
    still, warped = (
        np.linalg.norm(places - truth, axis=2).mean()
        for places in (np.dstack(grid.centres()), frontal_face(opened).places(grid))
    )
    assert warped < still / 4


def test_a_hole_changes_only_the_cells_around_it():
    scan = head_scan()
    away = np.linalg.norm(scan.vertices[scan.triangles[:, 0], :2] - [35, 0], axis=1) > 6
    whole, holed = (
        FaceGrid().apply(s) for s in (scan, replace(scan, triangles=scan.triangles[away]))
    )
    changed = np.abs(whole.values - holed.values).max(axis=1) > 1e-4
    assert 0 < np.linalg.norm(whole.positions[changed] - [35, 0], axis=1).max() < 20


def test_scans_that_are_not_aligned_or_not_whole_are_refused():
    scan = head_scan()
    with pytest.raises(UserError, match="needs an aligned scan"):
        FaceGrid().apply(scan.moved(lambda points: points + 30))
    with pytest.raises(UserError, match="covers only"):
        FaceGrid().apply(replace(scan, triangles=scan.triangles[:50]))
