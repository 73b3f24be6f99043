import numpy as np
import pytest

from fer3d_plugins.geometry.raster import Window, rasterize
from surfaces import flat, sheet


def test_interpolation_is_exact_for_linear_values():
    vertices, triangles = sheet(lambda x, y: x / 2 - y, 7, jitter=0.2)
    window = Window(-40, 50, -30, 20, rows=25, columns=60)
    raster = rasterize(vertices, triangles, window)
    x, y = window.centres()
    np.testing.assert_allclose(raster.depth, x / 2 - y, atol=1e-10)
    np.testing.assert_allclose(raster.interpolate(vertices)[..., 1], y, atol=1e-10)
    assert y[0, 0] > y[-1, 0]


def test_no_pixel_falls_between_triangles():
    raster = rasterize(*sheet(flat, 0.3, side=30), Window.square(0.05, 0.05, 20, 200))
    assert (raster.triangle >= 0).all()


def test_depth_matches_rays_cast_by_vtk():
    vtk = pytest.importorskip("vtkmodules.vtkCommonDataModel")
    from vtkmodules.vtkCommonCore import reference

    rng = np.random.default_rng(0)
    corners = rng.uniform(-10, 10, (12, 3, 3))
    window = Window.square(0, 0, 24, 16)
    expected = np.full((16, 16), np.nan)
    for corner in corners:
        triangle = vtk.vtkTriangle()
        for k in range(3):
            triangle.GetPoints().SetPoint(k, corner[k])
        for at in np.ndindex(16, 16):
            x, y, hit = window.centres()[0][at], window.centres()[1][at], [0.0] * 3
            ray = (x, y, 20), (x, y, -20)
            if triangle.IntersectWithLine(*ray, 0, reference(0.0), hit, [0.0] * 3, reference(0)):
                expected[at] = np.fmax(expected[at], hit[2])
    found = rasterize(corners.reshape(-1, 3), np.arange(36).reshape(-1, 3), window).depth
    assert np.isfinite(expected).sum() > 50
    np.testing.assert_allclose(found, expected, atol=1e-6)
