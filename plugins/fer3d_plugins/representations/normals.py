"""Normal maps."""

import numpy as np

from fer3d import Scan
from fer3d_plugins.geometry.normals import vertex_normals
from fer3d_plugins.geometry.raster import Raster
from fer3d_plugins.geometry.winding import wind_outward
from fer3d_plugins.preprocessors.frame import INSIDE_HEAD
from fer3d_plugins.representations.front_view import FrontView


class Normals(FrontView):
    """A map of the outward unit normal: its x, y and z as three channels, each from -1 to 1."""

    name = "normals"

    def shades(self, scan: Scan, raster: Raster) -> np.ndarray:
        triangles = wind_outward(scan.vertices, scan.triangles, INSIDE_HEAD)
        normals = raster.interpolate(vertex_normals(scan.vertices, triangles))
        lengths = np.sqrt(np.einsum("ijk,ijk->ij", normals, normals))
        return 0.5 + 0.5 * normals / np.maximum(lengths, 1e-9)[..., None]
