"""A lit front view of a mesh, as an image."""

import numpy as np

from fer3d import Scan
from fer3d_plugins.geometry.normals import vertex_normals
from fer3d_plugins.geometry.raster import Window, rasterize
from fer3d_plugins.geometry.winding import weld, wind_outward

CLAY = np.array([0.87, 0.84, 0.80])
# Each light's direction and strength: a key from the upper left, a fill and one from the viewer.
_LIGHTS = (((-0.45, 0.55, 0.70), 0.52), ((0.75, 0.10, 0.65), 0.16), ((0.0, 0.0, 1.0), 0.24))
_AMBIENT = 0.24


def window_around(points: np.ndarray, pixels: int) -> Window:
    """The square that holds the points, with a margin."""
    low, high = points[:, :2].min(axis=0), points[:, :2].max(axis=0)
    x, y = (low + high) / 2
    return Window.square(x, y, 1.06 * (high - low).max() or 1.0, pixels)


def shade(scan: Scan, window: Window, colours: np.ndarray | None = None) -> np.ndarray:
    """An RGBA image of the scan, in clay or in the RGB `colours` of its vertices."""
    inside = scan.vertices.mean(axis=0)
    triangles = wind_outward(scan.vertices, weld(scan.vertices, scan.triangles), inside)
    raster = rasterize(scan.vertices, triangles, window)
    normals = raster.interpolate(vertex_normals(scan.vertices, triangles), background=0)
    normals /= np.maximum(np.linalg.norm(normals, axis=2, keepdims=True), 1e-12)
    normals *= np.where(normals[..., 2:] < 0, -1, 1)  # Light the side that is seen.
    light = _AMBIENT + sum(power * np.maximum(normals @ way, 0) for way, power in _LIGHTS)
    surface = CLAY if colours is None else raster.interpolate(colours, background=1)
    return np.dstack([np.clip(surface * np.atleast_3d(light), 0, 1), raster.triangle >= 0])
