"""Landmarks as features."""

import numpy as np

from fer3d import LANDMARK_NAMES, Representation, Scan, Shape, Vector
from fer3d_plugins.preprocessors.frame import require_aligned

# Root mean square millimetres from an adult's landmarks to their mean.
_SPREAD = 46.0


class LandmarkVector(Representation):
    """The x, y and z of all 69 aligned landmarks, measured from their mean."""

    name = "landmarks"
    gives = Vector

    same_size: bool = True
    """Scale every face's landmarks to the spread of an average face's, since size is identity."""

    def plan(self, shape: Shape) -> Shape:
        return Shape(shape.scans, size=3 * len(LANDMARK_NAMES))

    def apply(self, scan: Scan, /) -> Vector:
        require_aligned(scan, self.name)
        # Measured from the nose tip, every landmark would carry the nose tip's error too.
        points = scan.points()
        points -= points.mean(axis=0)
        if self.same_size:
            points *= _SPREAD / np.sqrt((points**2).sum(axis=1).mean())
        return Vector(points.astype(np.float32).ravel())
