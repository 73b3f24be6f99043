"""Depth maps."""

from functools import cache

import numpy as np
from pydantic import Field

from fer3d import Scan
from fer3d_plugins.geometry.raster import Raster
from fer3d_plugins.representations.front_view import FrontView


class Depth(FrontView):
    """A grey map of depth, brighter toward the viewer, on the same scale for every scan."""

    name = "depth"

    near: float = Field(5.0, ge=0, le=100)
    """Millimetres before the nose tip at which the map is white."""
    far: float = Field(85.0, ge=10, le=300)
    """Millimetres behind the nose tip at which the map is darkest."""
    relief: float = Field(0.0, ge=0, le=50)
    """If above 0, depth is measured from the face blurred over this many millimetres, which shows
    folds and lips instead of the head's overall shape. The greys then span as many millimetres."""

    def shades(self, scan: Scan, raster: Raster) -> np.ndarray:
        if not self.relief:
            return (raster.depth[..., None] + self.far) / (self.far + self.near)
        seen = np.isfinite(raster.depth)
        layers = np.array([np.where(seen, raster.depth, 0), seen], dtype=np.float32)
        blur = _blur(self.pixels, self.relief * self.pixels / self.span)
        total, share = blur @ layers @ blur.T
        return 0.5 + (raster.depth - total / np.maximum(share, 1e-6))[..., None] / self.relief


@cache
def _blur(pixels: int, sigma: float) -> np.ndarray:
    """A Gaussian filter along one axis as a matrix, which is far quicker for a wide filter."""
    from scipy.ndimage import gaussian_filter1d

    return gaussian_filter1d(np.eye(pixels, dtype=np.float32), sigma, axis=0)
