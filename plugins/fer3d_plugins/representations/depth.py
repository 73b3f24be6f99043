"""Depth maps."""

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

    def shades(self, scan: Scan, raster: Raster) -> np.ndarray:
        return (raster.depth[..., None] + self.far) / (self.far + self.near)
