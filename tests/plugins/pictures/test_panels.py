from dataclasses import replace

import numpy as np
import pytest
from matplotlib.image import imread
from scipy.spatial.transform import Rotation

from fer3d import Covariances, Image, PointSet, Scan, UserError, Vector
from fer3d_plugins.pictures.panels import Painted, draw
from surfaces import as_aligned, dome, sheet


@pytest.fixture(scope="module")
def scan():
    return as_aligned(*sheet(dome, 10))


def pixels(axes):
    return np.asarray(axes.images[0].get_array())


def test_each_item_but_a_vector_gets_a_titled_panel(scan, tmp_path):
    panels = {
        "cost $^$": scan,
        "vector": Vector(np.zeros(3)),
        "map": Image(np.ones((8, 8, 1), np.float32)),
        "points": PointSet(scan.points()),
        "windows": Covariances(np.array([[0.25, 0.75]])),
    }
    figure = draw(panels, tmp_path / "panels.png", title="$^$")
    assert [axes.get_title() for axes in figure.axes] == ["cost $^$", "map", "points", "windows"]
    np.testing.assert_array_equal(pixels(figure.axes[2]), pixels(figure.axes[0]))
    assert figure.axes[3].collections[0].get_offsets().tolist() == [[0.25, 0.75]]
    assert imread(tmp_path / "panels.png").std() > 0.05


def test_a_scan_is_drawn_face_on_if_its_landmarks_allow(scan):
    turned = scan.moved(lambda p: Rotation.random(random_state=0).apply(p) / 1000 + 3)
    panels = {"a": scan, "b": turned, "c": replace(turned, landmarks={})}
    front, by_landmarks, as_stored = map(pixels, draw(panels).axes)
    assert np.abs(by_landmarks - front).mean() < 1e-4
    assert np.abs(as_stored - front).mean() > 0.05


def test_a_painted_scan_is_red_where_values_are_high(scan):
    image = pixels(draw({"x": Painted(scan, scan.vertices[:, 0])}).axes[0])
    assert image[400, 700, :3].argmax() == 0
    assert image[400, 100, :3].argmax() == 2


def test_a_point_cloud_is_drawn_as_dots(scan):
    axes = draw({"cloud": Scan(scan.vertices, np.zeros((0, 3)))}).axes[0]
    assert len(axes.collections[0].get_offsets()) == len(scan.vertices)


@pytest.mark.parametrize("name", ["absent/picture.png", "picture.unknown"])
def test_a_path_that_cannot_be_written_is_named(name, tmp_path):
    with pytest.raises(UserError, match="picture"):
        draw({"map": Image(np.ones((2, 2, 3)))}, tmp_path / name)
