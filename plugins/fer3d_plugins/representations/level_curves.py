"""Points on curves of equal distance from the landmarks."""

from typing import Self

import numpy as np
from pydantic import Field, model_validator

from fer3d import LANDMARK_NAMES, PointSet, Representation, Scan, Shape, UserError
from fer3d_plugins.points.citation import POINTS_PAPER
from fer3d_plugins.preprocessors.frame import require_aligned

CENTRES = LANDMARK_NAMES[:68]
SIDES = ("right", "left")
#: A centre farther than this from the mesh, in millimetres, does not belong to it.
FARTHEST = 40.0


class LevelCurves(Representation):
    """Evenly spaced points where spheres around 68 landmarks and two cheek points cut the mesh.

    Each point has the attributes `centre` (the landmark's number), `radius`, and `slot`, which is
    the same for corresponding points of all scans. Where a sphere misses the mesh, as a small one
    in an open mouth can, its points lie at the nearest vertex and their `radius` says so.
    """

    name = "level_curves"
    gives = PointSet
    citation = POINTS_PAPER
    check_with = {"points": 204}

    points: int = Field(3200, ge=1, le=100_000)
    """The total, shared equally among the centres and by radius among a centre's curves."""
    curves: int = Field(4, ge=0, le=100)
    """Curves around each centre, at equal steps of radius. With 0 the centres are the points."""
    radius: float = Field(20.0, ge=0.5, le=100)
    """The outermost curve's distance from its centre, in millimetres."""
    cheeks: bool = True
    """Add a centre midway along the geodesic from each outer eye corner to its mouth corner."""

    @model_validator(mode="after")
    def _centres_alone(self) -> Self:
        centres = len(CENTRES) + len(SIDES) * self.cheeks
        if not self.curves and self.points != centres:
            raise ValueError(
                f"with curves = 0 the points are the {centres} centres, but points is "
                f"{self.points}. Set points = {centres}."
            )
        return self

    def plan(self, shape: Shape) -> Shape:
        return Shape(shape.scans, self.points, 3)

    def apply(self, scan: Scan, /) -> PointSet:
        from fer3d_plugins.points.sphere_curves import sample_curves

        require_aligned(scan, self.name)
        centres = scan.points(CENTRES)
        if self.cheeks:
            centres = np.vstack([centres, *(_cheek(scan, side) for side in SIDES)])
        points, owners = centres, np.arange(len(centres))
        if self.curves:
            radii = np.arange(1, self.curves + 1) * self.radius / self.curves
            counts = self._counts(len(centres))
            points = sample_curves(scan.vertices, scan.triangles, centres, radii, counts)
            owners = np.repeat(owners, counts.sum(axis=1))
            missed = np.isnan(points[:, 0])
            for owner in np.unique(owners[missed]):
                points[missed & (owners == owner)] = self._nearest(scan, centres[owner], owner)
        attributes = {
            "centre": owners.astype(np.uint8),
            "radius": np.linalg.norm(points - centres[owners], axis=1).astype(np.float32),
            "slot": np.arange(self.points, dtype=np.min_scalar_type(self.points)),
        }
        return PointSet(points.astype(np.float32), attributes)

    def _counts(self, centres: int) -> np.ndarray:
        """Points on each curve of each centre. Rounding the running total keeps the sum exact."""
        shares = np.tile(np.arange(1, self.curves + 1), centres).cumsum()
        return np.diff(shares * self.points // shares[-1], prepend=0).reshape(centres, -1)

    def _nearest(self, scan: Scan, centre: np.ndarray, number: int) -> np.ndarray:
        surface = scan.vertices[np.bincount(scan.triangles.ravel()).nonzero()[0]]
        distances = np.linalg.norm(surface - centre, axis=1)
        name = (*CENTRES, *(f"{side}_cheek" for side in SIDES))[number]
        if distances.max(initial=0) < self.radius:
            raise UserError(
                f"the whole mesh lies within {self.radius:g} mm of {name}, so a curve is missing. "
                "Use a smaller radius, or crop less."
            )
        if distances.min() > FARTHEST:
            raise UserError(
                f"landmark {name} is {distances.min():.0f} mm from the mesh, so it has no level "
                "curves. Check the scan's landmarks, and that cropping leaves the face whole."
            )
        return np.array(min(surface[distances == distances.min()].tolist()))


def _cheek(scan: Scan, side: str) -> np.ndarray:
    from fer3d_plugins.points.geodesic import geodesic_midpoint

    ends = (f"{side}_eye_outer", f"mouth_{side}")
    middle = geodesic_midpoint(scan.vertices, scan.triangles, *scan.points(ends))
    if middle is None:
        raise UserError(
            f"no surface lies between {ends[0]} and {ends[1]}, so there is no cheek point. "
            "Check the scan's landmarks, or set cheeks = false."
        )
    return middle
