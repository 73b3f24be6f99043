import tracemalloc

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from demo_faces import aligned_face
from fer3d import UserError
from fer3d_plugins.points.cpd import MovingCloud, normalise

pytestmark = pytest.mark.filterwarnings("ignore::SyntaxWarning")


def some_vertices(name, count):
    return np.random.default_rng(count).choice(aligned_face(name).vertices, count, replace=False)


def drifted(source, target, points, beta=2.0, **settings):
    cloud = MovingCloud(source, beta)
    return cloud.register(target, **settings).move(cloud.lift(points))


def by_pycpd(source, target, points, beta=2.0, stiffness=2.0, outliers=0.0):
    from pycpd import DeformableRegistration

    (y, centre, radius), (x, to_centre, to_radius) = normalise(source), normalise(target)
    peer = DeformableRegistration(
        X=x, Y=y, beta=beta, alpha=stiffness, w=outliers, max_iterations=30, tolerance=0
    )
    peer.register()
    points = (points - centre) / radius
    field = np.exp(-cdist(points, y, "sqeuclidean") / (2 * beta**2)) @ peer.W
    return (points + field) * to_radius + to_centre


@pytest.mark.parametrize("name", ["S002_surprise_4", "S003_happiness_3", "S001_anger_1"])
@pytest.mark.parametrize("settings", [{}, {"outliers": 0.2}, {"beta": 0.7, "stiffness": 8.0}])
def test_landmarks_move_the_whole_mesh_as_in_pycpd(name, settings):
    face = aligned_face("S001_neutral")
    pair = face.points()[:68], aligned_face(name).points()[:68]
    expected = by_pycpd(*pair, face.vertices, **settings)
    assert np.abs(drifted(*pair, face.vertices, **settings) - expected).max() < 0.01


@pytest.mark.parametrize(("sources", "targets"), [(100, 100), (300, 170), (90, 400)])
def test_a_field_fitted_on_some_points_moves_others_as_in_pycpd(sources, targets):
    pair = some_vertices("S001_neutral", sources), some_vertices("S002_fear_4", targets)
    others = some_vertices("S001_neutral", 150)
    np.testing.assert_allclose(drifted(*pair, others), by_pycpd(*pair, others), atol=0.01)


def test_a_stray_point_is_matched_as_in_double_precision():
    source = some_vertices("S001_neutral", 300)
    target = np.vstack([source + np.random.default_rng(0).normal(0, 0.3, (300, 3)), [0, 0, 30]])
    expected = by_pycpd(source, target, source)
    np.testing.assert_allclose(drifted(source, target, source), expected, atol=0.01)


def test_scale_has_no_effect():
    source, target = aligned_face("S001_neutral").points(), aligned_face("S002_fear_4").points()
    small = drifted(source / 100, target / 100, source / 100)
    np.testing.assert_allclose(small * 100, drifted(source, target, source), atol=1e-4)


def test_a_cloud_registered_to_itself_stays():
    points = aligned_face("S001_neutral").points()
    np.testing.assert_allclose(drifted(points, points, points, iterations=200), points, atol=1e-3)


def test_clouds_of_40000_points_need_little_memory():
    source, target = np.random.default_rng(0).uniform(-1, 1, (2, 40_000, 3)) * [1, 1, 0.2]
    drifted(source[:20], target[:20], source[:20])
    tracemalloc.start()
    moved = drifted(source, target, source, iterations=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.isfinite(moved).all()
    assert peak < 300e6


def test_coincident_points_are_refused():
    with pytest.raises(UserError, match="coincide"):
        MovingCloud(np.ones((5, 3)), 2.0)
