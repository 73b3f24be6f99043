from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from fer3d import Scan, Shape, UserError
from fer3d_plugins.representations.curvature import Curvature, Curvedness, ShapeIndex, Surface
from fer3d_plugins.representations.depth import Depth
from fer3d_plugins.representations.landmarks import LandmarkVector
from fer3d_plugins.representations.normals import Normals
from surfaces import area, as_aligned, dome, flat, head, preprocessed, sheet

MAPS = [Depth, Curvature, ShapeIndex, Curvedness, Normals]


def value(pixels, low, high):
    return low + (pixels - 0.1) / 0.9 * (high - low)


@pytest.fixture(scope="module")
def face():
    return preprocessed(head(jaw_open=0.4))


def test_relief_drops_the_slope_and_keeps_a_ripple():
    scan = as_aligned(*sheet(lambda x, y: x / 4 + np.sin(y / 2), 0.5))
    pixels = Depth(pixels=100, span=50, centre=5, relief=8).apply(scan).pixels[..., 0]
    y = 30 - (np.arange(100) + 0.5) / 2
    # Near the map's edge the blur is one-sided, so only its middle columns lose the whole slope.
    middle = value(pixels, -4, 4)[25:75, 49:51].mean(1)
    np.testing.assert_allclose(middle, np.sin(y / 2)[25:75], atol=0.1)


def test_depth_of_a_ramp_behind_a_square():
    ramp, triangles = sheet(lambda x, y: x / 2 - 40, 10)
    square, more = sheet(flat, 20, side=20)
    scan = as_aligned(np.vstack([square, ramp]), np.vstack([more, triangles + len(square)]))
    pixels = Depth(pixels=200).apply(scan).pixels[..., 0]
    x, y = np.meshgrid(np.arange(200) - 99.5, 89.5 - np.arange(200))
    extent = np.maximum(abs(x), abs(y))
    expected = np.where(extent < 10, 0, x / 2 - 40)
    np.testing.assert_allclose(value(pixels, -85, 5)[extent < 60], expected[extent < 60], atol=1e-4)
    assert (pixels[extent > 60] == 0).all()


@pytest.mark.parametrize(
    ("height", "k1", "k2", "index"),
    [
        (dome, 0.01, 0.01, 1),
        (lambda x, y: (x**2 + y**2) / 400, -0.005, -0.005, -1),
        (lambda x, y: -(x**2) / 100, 0.02, 0, 0.5),
        (lambda x, y: x * y / 50, 0.02, -0.02, 0),
        (flat, 0, 0, 0),
    ],
)
def test_curvature_maps_have_their_documented_ranges_and_signs(height, k1, k2, index):
    scan = as_aligned(*sheet(height, 1.5, side=75))

    def at_origin(kind, low, high):
        return value(kind().apply(scan).pixels[100, 112], low, high)

    assert at_origin(Curvature, -0.2, 0.2) == pytest.approx([k1, k2, (k1 + k2) / 2], abs=2e-4)
    assert at_origin(ShapeIndex, -1, 1) == pytest.approx([index], abs=0.01)
    assert at_origin(Curvedness, 0, 0.2) == pytest.approx([np.hypot(k1, k2) / 2**0.5], abs=2e-4)


def test_normals_of_a_plane():
    pixels = Normals().apply(as_aligned(*sheet(lambda x, y: x / 2 - y, 10))).pixels
    assert value(pixels[100, 100], -1, 1) == pytest.approx([-1 / 3, 2 / 3, 2 / 3], abs=1e-6)


@pytest.mark.parametrize("kind", MAPS)
def test_maps_ignore_winding_and_have_a_background_of_their_own(kind, face):
    pixels = kind().apply(face).pixels
    turned = kind().apply(replace(face, triangles=face.triangles[:, ::-1])).pixels
    np.testing.assert_allclose(turned, pixels, atol=1e-5)
    assert (pixels.shape[:2], pixels.dtype) == ((224, 224), np.float32)
    assert ((pixels == 0) | ((pixels > 0.0999) & (pixels <= 1))).all()
    assert not pixels[[0, -1]].any()


def test_a_soup_in_metres_and_another_pose_gives_the_same_maps(face):
    scan = head(jaw_open=0.4).moved(lambda p: Rotation.random(random_state=0).apply(p) / 1000 + 1)
    corners = scan.vertices[scan.triangles[:, ::-1]].reshape(-1, 3)
    other = preprocessed(Scan(corners, np.arange(len(corners)).reshape(-1, 3), scan.landmarks))
    for kind in (Depth, Curvature):
        assert np.abs(kind().apply(other).pixels - kind().apply(face).pixels).mean() < 1e-3


@pytest.mark.parametrize("kind", [*MAPS, Surface, LandmarkVector])
def test_an_unaligned_scan_is_refused(kind, face):
    for scan in (face.moved(lambda points: points / 10), replace(face, landmarks={})):
        with pytest.raises(UserError, match='"align"'):
            kind().apply(scan)


def test_an_augmenters_turn_still_counts_as_aligned(face):
    turn = Rotation.from_euler("y", 30, degrees=True)
    assert Depth().apply(face.moved(turn.apply)).pixels.max() > 0.9


@pytest.mark.parametrize("move", [lambda v: v / 100, lambda v: v + 900, lambda v: v - [0, 0, 900]])
def test_a_blank_map_is_refused(move, face):
    with pytest.raises(UserError, match="covers only 0%"):
        Depth().apply(replace(face, vertices=move(face.vertices)))


def test_surface_areas_sum_to_the_meshs_without_unused_vertices():
    vertices, triangles = sheet(dome, 3)
    surface = Surface().apply(as_aligned(np.vstack([vertices, [0, 0, 50]]), triangles))
    assert len(surface.points) == len(vertices)
    assert surface.attributes["area"].sum() == pytest.approx(area(vertices, triangles))
    np.testing.assert_allclose(surface.attributes["mean_curvature"], 0.01, rtol=0.05)


def test_landmarks_lose_their_size_unless_asked_to_keep_it(face):
    larger = face.moved(lambda points: 1.1 * points)
    values = LandmarkVector().apply(face).values
    assert len(values) == LandmarkVector().plan(Shape(1)).size
    np.testing.assert_allclose(LandmarkVector().apply(larger).values, values, atol=1e-4)
    kept = LandmarkVector(same_size=False).apply(larger).values.reshape(-1, 3)
    np.testing.assert_allclose(kept - kept[-1], larger.points(), atol=1e-4)
