"""Covariances of geometric features over patches of the face."""

import math
from functools import cache
from typing import Literal

import numpy as np
from pydantic import Field

from fer3d import Covariances, Extractor, PointSet, Shape, UserError
from fer3d_plugins.geometry.sampling import farthest_points
from fer3d_plugins.jit import kernel, vector_kernel

_ATTRIBUTES = ("curvedness", "mean_curvature", "area")
# Left, right, bottom and top of the grid of patches, in millimetres from the nose tip.
_GRID = (-50.0, 50.0, -70.0, 70.0)


class PatchCovariance(Extractor):
    """For each patch, the 6 x 6 covariance of x, y, z, curvedness, mean curvature and distance.

    The distance is from the nose tip. Points count by their area, so mesh density doesn't matter.
    A patch with no points has a matrix of zeros.
    """

    name = "patch_covariance"
    takes = (PointSet,)
    gives = Covariances
    citation = (
        "Hariri, Farah and Vishwakarma (2021). Deep and Shallow Covariance Feature Quantization "
        "for 3D Facial Expression Recognition. arXiv:2105.05708."
    )

    patches: int = Field(40, ge=1, le=1000)
    """How many patches."""
    placement: Literal["fixed", "farthest"] = "fixed"
    """At the same places on every face, or by farthest-point sampling from the nose tip."""
    radius: float = Field(15.0, gt=0, le=200)
    """Each patch's radius, in `radius_unit`."""
    radius_unit: Literal["percent", "mm"] = "percent"
    """Percent of the radius of the face's bounding sphere, or millimetres."""
    curvature_scale: float = Field(100.0, gt=0, le=1e4)
    """Multiplies curvatures per millimetre, so that they vary about as much as positions do."""

    def plan(self, shape: Shape) -> Shape:
        return Shape(shape.scans, count=self.patches, size=6)

    def apply(self, surface: PointSet, /) -> Covariances:
        if missing := [name for name in _ATTRIBUTES if name not in surface.attributes]:
            raise UserError(
                f"{self.name} needs points with {', '.join(missing)}. "
                'Use representation = "surface".'
            )
        curvedness, mean, area = (surface.attributes[name].astype(float) for name in _ATTRIBUTES)
        points = np.array(surface.points.T, dtype=float, order="C")
        distance = np.sqrt((points**2).sum(axis=0))
        scale = self.curvature_scale
        features = np.vstack([points, scale * curvedness, scale * mean, distance])
        radius = self.radius
        if self.radius_unit == "percent":
            centre = (points.min(axis=1) + points.max(axis=1)) / 2
            radius *= math.sqrt(((points - centre[:, None]) ** 2).sum(axis=0).max()) / 100
        if self.placement == "fixed":
            centres = _on_surface(points, _fixed_places(self.patches))
        else:
            centres = points.T[farthest_points(points.T, self.patches, int(distance.argmin()))]
        matrices = _covariances(features, area, np.ascontiguousarray(centres), radius)
        return Covariances(centres.astype(np.float32), dense=matrices)


@cache
def _fixed_places(count: int) -> np.ndarray:
    """(count, 2): rows of places from the top down, 5 x 8 for 40."""
    left, right, bottom, top = _GRID
    rows = np.array_split(np.arange(count), min(count, round(math.sqrt(1.6 * count))))
    return np.array(
        [
            (
                left + (right - left) * (k + 0.5) / len(row),
                top - (top - bottom) * (r + 0.5) / len(rows),
            )
            for r, row in enumerate(rows)
            for k in range(len(row))
        ]
    )


@kernel
def _on_surface(points: np.ndarray, places: np.ndarray) -> np.ndarray:
    """The places, each with the depth of a point beside it. Of several layers, the front wins."""
    centres = np.empty((len(places), 3))
    for p in range(len(places)):
        x, y, best = places[p, 0], places[p, 1], math.inf
        centres[p, 0], centres[p, 1] = x, y
        for i in range(points.shape[1]):
            squared, allowed = (
                (points[0, i] - x) ** 2 + (points[1, i] - y) ** 2,
                best + 0.2 * points[2, i],
            )
            if squared < allowed * abs(allowed):
                best, centres[p, 2] = math.sqrt(squared) - 0.2 * points[2, i], points[2, i]
    return centres


@vector_kernel
def _covariances(
    features: np.ndarray, areas: np.ndarray, centres: np.ndarray, radius: float
) -> np.ndarray:
    """`features` has a column for each point, and starts with x, y and z."""
    size, count = features.shape
    matrices = np.zeros((len(centres), size, size))
    squared, inside, weights = np.empty(count), np.empty((size, count)), np.empty(count)
    for p in range(len(centres)):
        x, y, z = centres[p, 0], centres[p, 1], centres[p, 2]
        for i in range(count):
            squared[i] = (
                (features[0, i] - x) ** 2 + (features[1, i] - y) ** 2 + (features[2, i] - z) ** 2
            )
        found, total = 0, 1e-30
        for i in range(count):
            if squared[i] < radius * radius:
                weights[found] = areas[i]
                total += areas[i]
                for a in range(size):
                    inside[a, found] = features[a, i]
                found += 1
        for a in range(size):
            mean = 0.0
            for i in range(found):
                mean += weights[i] * inside[a, i]
            for i in range(found):
                inside[a, i] -= mean / total
            for b in range(a + 1):
                product = 0.0
                for i in range(found):
                    product += weights[i] * inside[a, i] * inside[b, i]
                matrices[p, a, b] = matrices[p, b, a] = product / total
    return matrices
