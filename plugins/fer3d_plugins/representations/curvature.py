"""Representations built on principal curvatures, which are positive where the face is convex."""

from abc import abstractmethod

import numpy as np
from pydantic import Field

from fer3d import PointSet, Representation, Scan, Shape, UserError
from fer3d_plugins.geometry.local_fits import principal_curvatures
from fer3d_plugins.geometry.normals import normals_and_areas
from fer3d_plugins.geometry.raster import Raster
from fer3d_plugins.geometry.winding import wind_outward
from fer3d_plugins.preprocessors.frame import INSIDE_HEAD, require_aligned
from fer3d_plugins.representations.front_view import FrontView

_KOENDERINK = (
    "Koenderink and van Doorn (1992). Surface shape and curvature scales. "
    "Image and Vision Computing 10(8)."
)


class FromCurvatures(Representation):
    """Fits a cubic to the surface around each vertex."""

    radius: float = Field(5.0, ge=0.5, le=30)
    """Millimetres that each cubic is fitted over. It grows where vertices are too few."""

    def curvatures(self, scan: Scan) -> np.ndarray:
        """k1 and k2 per millimetre, for each vertex."""
        triangles = wind_outward(scan.vertices, scan.triangles, INSIDE_HEAD)
        return principal_curvatures(scan.vertices, triangles, self.radius)


class CurvatureView(FromCurvatures, FrontView):
    @abstractmethod
    def shade(self, k1: np.ndarray, k2: np.ndarray) -> list[np.ndarray]:
        """The map's channels, with its range as 0 to 1."""

    def shades(self, scan: Scan, raster: Raster) -> np.ndarray:
        curvatures = raster.interpolate(self.curvatures(scan))
        return np.dstack(self.shade(curvatures[..., 0], curvatures[..., 1]))


class Curvature(CurvatureView):
    """A map of the principal curvatures k1 >= k2 and their mean, as three channels."""

    name = "curvature"

    limit: float = Field(0.2, gt=0, le=10)
    """The map spans curvatures from minus this to this, per millimetre."""

    def shade(self, k1: np.ndarray, k2: np.ndarray) -> list[np.ndarray]:
        return [0.5 + k / (2 * self.limit) for k in (k1, k2, (k1 + k2) / 2)]


class ShapeIndex(CurvatureView):
    """A grey map of the kind of shape: dark for a cup, mid-grey for a saddle, white for a cap."""

    name = "shape_index"
    citation = _KOENDERINK

    def shade(self, k1: np.ndarray, k2: np.ndarray) -> list[np.ndarray]:
        # Without the small term, rounding would decide the shape of a plane.
        return [0.5 + np.arctan2(k1 + k2, k1 - k2 + 1e-6) / np.pi]


class Curvedness(CurvatureView):
    """A grey map of how sharply the surface bends: the root mean square of k1 and k2."""

    name = "curvedness"
    citation = _KOENDERINK

    limit: float = Field(0.2, gt=0, le=10)
    """The curvedness, per millimetre, at which the map is white."""

    def shade(self, k1: np.ndarray, k2: np.ndarray) -> list[np.ndarray]:
        return [_curvedness(k1, k2) / self.limit]


class Surface(FromCurvatures):
    """The vertices, each with `k1`, `k2`, `mean_curvature`, `curvedness` and its `area`."""

    name = "surface"
    gives = PointSet

    def plan(self, shape: Shape) -> Shape:
        return Shape(shape.scans, size=3)

    def apply(self, scan: Scan, /) -> PointSet:
        require_aligned(scan, self.name)
        areas = normals_and_areas(scan.vertices, scan.triangles)[1]
        used = np.flatnonzero(areas > 0)
        if not len(used):
            raise UserError("its triangles have no area. Check the mesh file.")
        k1, k2 = self.curvatures(scan).take(used, axis=0).T
        attributes = {
            "k1": k1,
            "k2": k2,
            "mean_curvature": (k1 + k2) / 2,
            "curvedness": _curvedness(k1, k2),
            "area": areas[used],
        }
        return PointSet(
            scan.vertices.take(used, axis=0).astype(np.float32),
            {name: values.astype(np.float32) for name, values in attributes.items()},
        )


def _curvedness(k1: np.ndarray, k2: np.ndarray) -> np.ndarray:
    return np.sqrt((k1**2 + k2**2) / 2)
