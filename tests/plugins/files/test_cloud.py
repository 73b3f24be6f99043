import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import scanfiles as files
from fer3d import Scan, UserError
from fer3d_plugins.files.cloud import cloud_triangles
from fer3d_plugins.files.scan import read_mesh, read_scan
from scanfiles import area, normals, write


def sphere(count):
    points = np.random.default_rng(0).normal(size=(count, 3))
    return points / np.linalg.norm(points, axis=1, keepdims=True)


@pytest.mark.parametrize(("name", "writer"), [("a.ply", files.ply), ("a.obj", files.obj)])
@pytest.mark.parametrize("radius", [0.05, 50])
def test_a_closed_cloud_gets_an_outward_surface(tmp_path, name, writer, radius):
    points = radius * sphere(2000)
    path = write(tmp_path / name, writer(points + 7, []))
    assert len(read_mesh(path).triangles) == 0
    scan = read_scan(path)
    np.testing.assert_allclose(scan.vertices, points + 7)
    assert area(scan) == pytest.approx(4 * np.pi * radius**2, rel=0.01)
    outward = np.sum(normals(scan) * points[scan.triangles[:, 0]], axis=1) > 0
    assert outward.mean() > 0.995


@pytest.mark.parametrize("spacing", [1, 3])
def test_a_turned_grid_with_repeats_and_a_stray_point_is_covered_once(spacing):
    x, y = np.mgrid[:30, :30].reshape(2, -1)
    grid = Rotation.random(rng=1).apply(np.c_[spacing * x, y, 0 * x])
    points = np.concatenate([grid, grid, [[500, 0, 0]]])
    scan = Scan(points, cloud_triangles(points))
    assert area(scan) == pytest.approx(spacing * 29**2, rel=0.01)
    assert np.linalg.norm(normals(scan).sum(axis=0)) == pytest.approx(area(scan), rel=0.01)


@pytest.mark.parametrize("name", ["james", "demo_face", "infinite_head"])
def test_real_scans_get_their_own_area_back(shared, name):
    scan = read_mesh(shared / "data" / "scans" / f"{name}.obj")
    points = Rotation.random(rng=2).apply(scan.vertices)
    assert area(Scan(points, cloud_triangles(points))) == pytest.approx(area(scan), rel=0.03)


@pytest.mark.parametrize("points", [np.ones((50, 3)), np.arange(150.0).reshape(50, 3)])
def test_a_dot_or_a_line_is_refused(tmp_path, points):
    with pytest.raises(UserError, match=r"a\.ply.*no faces"):
        read_scan(write(tmp_path / "a.ply", files.ply(points, [])))
