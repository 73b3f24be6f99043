"""The surface, measured at the same places of every face."""

from typing import Literal

import numpy as np
from pydantic import Field
from scipy.ndimage import gaussian_filter

from fer3d import Descriptors, Representation, Scan, Shape, file_digest
from fer3d_plugins.geometry.raster import Window
from fer3d_plugins.head.model import ASSET, mean_landmarks
from fer3d_plugins.head.network import MIRRORED
from fer3d_plugins.head.warp import frontal_face, sample
from fer3d_plugins.preprocessors.frame import require_aligned

#: Samples lie 2 mm apart on the mean face, and a cell is the mean of 2 x 2 of them.
_SAMPLES = Window(-60, 60, -76, 76, 76, 60)
_X, _Y = Window(-60, 60, -76, 76, 38, 30).centres()
# An oval that narrows toward the chin, inside the rim of a closely cropped scan.
_FACE = (np.abs(_X / 60) ** 2.5 + np.abs((_Y - 1) / 76) ** 2.5 < 1) & (
    np.hypot(_X / 59, np.minimum(_Y + 6, 0) / 68) < 1
)
#: Per millimetre. Gentler bends are the scanner's noise.
_FLAT = 0.005
#: What a millimetre counts in each measure, so that landmarks vary about as much as all the cells.
_PER_MM = {"slope": 0.14, "crease": 0.05}


class FaceGrid(Representation):
    """Three numbers for each 4 mm cell of a grid that follows the face, then for each landmark.

    The two sides of the face are averaged, so a scan and its mirror image give the same.
    """

    name = "face_grid"
    gives = Descriptors

    measure: Literal["slope", "crease"] = "slope"
    """The unit normal, or the square roots of how fast it twists, turns across and turns down."""
    smoothing: float = Field(1.1, ge=0.5, le=10)
    """The standard deviation of the blur of the depths, in millimetres."""
    warp: bool = True
    """Let the grid follow the landmarks. Otherwise it stays where it lies on the mean face."""
    landmarks: bool = True
    """Add the landmarks' shifts from the mean face. They show the motion that the warp undoes."""

    def fingerprint(self) -> str:
        return file_digest(ASSET)

    def plan(self, shape: Shape) -> Shape:
        return Shape(shape.scans, count=len(self._positions()), size=3)

    def apply(self, scan: Scan, /) -> Descriptors:
        require_aligned(scan, self.name)
        face = frontal_face(scan)
        places = face.places(_SAMPLES) if self.warp else np.dstack(_SAMPLES.centres())
        values = np.column_stack(self._cells(face.depth, places))
        if self.landmarks:
            shifts = face.landmarks - mean_landmarks()
            even = (shifts + shifts[MIRRORED] * [-1, 1, 1])[_left_landmarks()] / 2
            values = np.vstack([values, _PER_MM[self.measure] * even])
        return Descriptors(values.astype(np.float32), self._positions())

    def _cells(self, depth: np.ndarray, places: np.ndarray) -> list[np.ndarray]:
        down, across = np.gradient(gaussian_filter(depth, self.smoothing, truncate=3))
        z = 1 / np.sqrt(1 + down**2 + across**2)
        x, y = -across * z, down * z
        if self.measure == "slope":
            maps = [sample(image, places) for image in (x, y, z)]
        else:
            (x_down, x_across), (y_down, y_across) = np.gradient(x), np.gradient(y)
            bends = [sample(one, places) for one in ((y_across - x_down) / 2, x_across, -y_down)]
            maps = [np.sqrt(np.abs(bend) + _FLAT) for bend in bends]
        # A mirror changes the sign of the normal's x.
        signs = (-1 if self.measure == "slope" else 1, 1, 1)
        cells = []
        for image, sign in zip(maps, signs, strict=True):
            both = image + sign * image[:, ::-1]
            both = both[::2] + both[1::2]
            cells.append((both[:, ::2] + both[:, 1::2])[_FACE & (_X > 0)] / 8)
        return cells

    def _positions(self) -> np.ndarray:
        cells = np.dstack([_X, _Y])[_FACE & (_X > 0)]
        landmarks = mean_landmarks()[_left_landmarks() & self.landmarks, :2]
        return np.vstack([cells, landmarks]).astype(np.float32)


def _left_landmarks() -> np.ndarray:
    """Those on the subject's left, and on the midline."""
    return mean_landmarks()[:, 0] >= mean_landmarks()[MIRRORED, 0]
