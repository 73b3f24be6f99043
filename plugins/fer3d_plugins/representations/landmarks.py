"""Landmarks as features."""

import numpy as np

from fer3d import LANDMARK_NAMES, Representation, Scan, Shape, Vector
from fer3d_plugins.preprocessors.frame import require_aligned


class LandmarkVector(Representation):
    """The x, y and z of all 69 aligned landmarks, in millimetres from their mean."""

    name = "landmarks"
    gives = Vector

    def plan(self, shape: Shape) -> Shape:
        return Shape(shape.scans, size=3 * len(LANDMARK_NAMES))

    def apply(self, scan: Scan, /) -> Vector:
        require_aligned(scan, self.name)
        points = scan.points()
        # Measured from the nose tip, every landmark would carry the nose tip's error too.
        return Vector((points - points.mean(axis=0)).astype(np.float32).ravel())
