from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial import Delaunay, cKDTree

from fer3d import UserError
from fer3d_plugins.geometry.topology import border_loops
from fer3d_plugins.preprocessors.align import Align
from fer3d_plugins.preprocessors.crop import Crop
from fer3d_plugins.preprocessors.despike import Despike
from fer3d_plugins.preprocessors.fill_holes import FillHoles
from fer3d_plugins.preprocessors.smooth import Smooth
from surfaces import area, as_aligned, dome, flat, head, preprocessed, sheet, without


def joined(scan, vertices, triangles):
    triangles = np.vstack([scan.triangles, triangles + len(scan.vertices)])
    return replace(scan, vertices=np.vstack([scan.vertices, vertices]), triangles=triangles)


@pytest.mark.parametrize("step", [Despike, FillHoles, Crop, Smooth])
@pytest.mark.parametrize("move", [lambda p: p / 1000, lambda p: p + 9, lambda p: p * [-1, 1, -1]])
def test_an_unaligned_scan_is_refused(step, move):
    with pytest.raises(UserError, match='"align"'):
        step().apply(as_aligned(*sheet(dome, 10)).moved(move))


@pytest.mark.parametrize("spacing", [0.3, 0.8, 1.6, 3])
def test_spikes_go_and_the_surface_around_them_stays(spacing):
    clean, triangles = sheet(dome, spacing, side=48, jitter=0.2)
    spiked = clean.copy()
    for place, height in (((-12, 0), 20), ((0, 12), -6), ((12, -6), 4)):
        apart = np.linalg.norm(clean[:, :2] - place, axis=1)
        spiked[apart <= max(apart.min(), 0.75), 2] += height
    x, y, z = (found := Despike().apply(as_aligned(spiked, triangles)).vertices).T
    inner = np.abs(clean[:, :2]).max(axis=1) < 23
    assert np.abs(z - dome(x, y))[inner].max() < 0.3
    untouched = inner & (spiked == clean).all(axis=1)
    np.testing.assert_array_equal(found[untouched], clean[untouched])


def test_a_cliff_and_an_uneven_mesh_are_not_spikes():
    cliff = as_aligned(*sheet(lambda x, y: 15.0 * (x > 0.1), 1.5, side=30))
    inner = np.abs(cliff.vertices[:, 1]) < 14
    np.testing.assert_array_equal(Despike().apply(cliff).vertices[inner], cliff.vertices[inner])
    places = np.random.default_rng(0).uniform(-60, 60, (1500, 2))
    uneven = as_aligned(np.column_stack([places, dome(*places.T)]), Delaunay(places).simplices)
    x, y, z = Despike().apply(uneven).vertices.T
    assert np.percentile(np.abs(z - dome(x, y)), 99) < 0.1


@pytest.mark.parametrize("spacing", [0.5, 3])
def test_holes_are_filled_but_not_an_open_mouth(spacing):
    scan = replace(as_aligned(*sheet(flat, spacing)), landmarks=head(jaw_open=0.5).landmarks)
    middle = scan.points(["inner_upper_lip_2", "inner_lower_lip_2"])[:, 1].mean()
    mouthed = without(scan, lambda x, y: np.hypot(x / 15, (y - middle) / 5) < 1)
    holed = without(mouthed, lambda x, y: (abs(np.hypot(x - 30, y) - 10) < 4) & (x < 34))
    holed = without(holed, lambda x, y: np.hypot(x + 30, y - 30) < 4)
    filled = FillHoles().apply(holed)
    assert len(border_loops(filled.triangles)) == 2
    expected = area(mouthed.vertices, mouthed.triangles)
    assert area(filled.vertices, filled.triangles) == pytest.approx(expected)


def test_a_large_hole_and_a_scraps_border_are_left():
    scan = without(as_aligned(*sheet(flat, 3)), lambda x, y: np.hypot(x, y - 20) < 25)
    scan = joined(scan, *sheet(lambda x, y: x * 0 + 10, 2, side=6))
    np.testing.assert_array_equal(FillHoles().apply(scan).triangles, scan.triangles)


@pytest.mark.parametrize(
    "actions", [{}, {"jaw_open": 1, "brow_inner_up": 1, "brow_outer_up_left": 1}]
)
def test_crop_keeps_brows_to_chin_and_drops_the_rest_of_a_head(actions):
    scan = Align().apply(head(**actions))
    face = Crop().apply(scan)
    x, y, z = scan.vertices.T
    lip = scan.landmarks["lower_lip_3"]
    chin = scan.vertices[np.argmin(np.where((abs(x) < 3) & (z > lip[2] - 22), y, 0))]
    assert chin[1] < lip[1] - 15
    assert cKDTree(face.vertices).query([chin, *scan.points()])[0].max() < 3
    assert face.vertices[:, 2].min() > -85.01
    assert face.vertices[:, 1].min() > chin[1] - 20


def test_crop_cuts_the_same_outline_at_any_density_and_drops_scraps():
    fine, coarse = (as_aligned(*sheet(flat, spacing, side=210)) for spacing in (1, 3))
    coarse = joined(coarse, *sheet(lambda x, y: x * 0 + 10, 2, side=6))
    fine, coarse = Crop().apply(fine), Crop().apply(coarse)
    expected = area(fine.vertices, fine.triangles)
    assert area(coarse.vertices, coarse.triangles) == pytest.approx(expected, rel=1e-3)
    assert coarse.vertices[:, 2].max() == 0


@pytest.mark.parametrize("height", [-500, 500])
def test_crop_refuses_a_mesh_that_is_not_where_its_landmarks_are(height):
    with pytest.raises(UserError, match="belong to this mesh"):
        Crop().apply(as_aligned(*sheet(lambda x, y: x * 0 + height, 10)))


def test_the_chain_keeps_the_landmarks_and_leaves_its_input_alone():
    scan = head()
    found = preprocessed(scan)
    np.testing.assert_allclose(found.points(), scan.points(), atol=1e-3)
    assert found.landmark_source == "automatic"
    np.testing.assert_array_equal(scan.vertices, head().vertices)
    np.testing.assert_array_equal(scan.triangles, head().triangles)
