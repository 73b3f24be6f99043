"""The surface, measured at the same places of every face."""

from collections.abc import Sequence

import numpy as np
from pydantic import Field
from scipy.ndimage import gaussian_filter

from fer3d import Descriptors, Shape, Training, Transform, file_digest
from fer3d_plugins.geometry.raster import Window
from fer3d_plugins.head.flow import Flow
from fer3d_plugins.head.model import ASSET, mean_landmarks
from fer3d_plugins.head.network import MIRRORED
from fer3d_plugins.head.warp import FrontalFace, sample
from fer3d_plugins.samples import pick

#: Samples lie 2 mm apart on the mean face, and a cell is the mean of 2 x 2 of them.
_SAMPLES = Window(-60, 60, -76, 76, 76, 60)
_X, _Y = Window(-60, 60, -76, 76, 38, 30).centres()
# An oval that narrows toward the chin, inside the rim of a closely cropped scan.
_FACE = (np.abs(_X / 60) ** 2.5 + np.abs((_Y - 1) / 76) ** 2.5 < 1) & (
    np.hypot(_X / 59, np.minimum(_Y + 6, 0) / 68) < 1
)
_INSIDE = _FACE.repeat(2, axis=0).repeat(2, axis=1)
#: Per millimetre. Gentler bends are the scanner's noise.
_FLAT = 0.005
#: What a millimetre of a landmark's shift counts, beside cells that range from -1 to 1.
_PER_MM = 1.3
#: The most training faces in the template, how often it is sharpened, and a face's steps of flow.
_MOST_FACES, _ROUNDS, _STEPS = 200, 2, 5


class FaceGrid(Transform):
    """Three numbers for each 4 mm cell of a grid that follows the face, then for each landmark.

    A cell tells how the surface twists, turns across and turns down, against the training faces at
    that place. The face's two sides are averaged, so a scan and its mirror image give the same.
    """

    name = "face_grid"
    takes = (FrontalFace,)
    gives = Descriptors
    random = False

    smoothing: float = Field(1.2, ge=0.5, le=10)
    """The standard deviation of the blur of the depths, in millimetres."""
    warp: bool = True
    """Let the grid follow the landmarks. Otherwise it starts where it lies on the mean face."""
    flow: bool = True
    """Then slide it until the face's creases lie on those of the mean training face."""
    limit: float = Field(1.2, ge=0.1, le=1000)
    """The standard deviations at which a bend levels off, so no spike or rare feature rules."""
    landmarks: bool = True
    """Add the landmarks' shifts from the mean face. They show the motion that the warp undoes."""

    def fingerprint(self) -> str:
        return file_digest(ASSET)

    def plan(self, shape: Shape) -> Shape:
        return Shape(shape.scans, count=len(self._positions()), size=3)

    def fit(self, training: Training[FrontalFace], /) -> None:
        faces = [training.items[int(k)] for k in pick(len(training.items), _MOST_FACES, 0)]
        # A template of faces that were slid onto the last one is sharper.
        flow = None
        for _ in range(_ROUNDS * self.flow):
            template, variance = _moments(_root(self._bends(faces, flow)), 0.3)
            self.state.update(template=template, weights=_INSIDE[..., None] / variance)
            flow = self._flow()
        mean, variance = _moments(self._bends(faces, flow), 0.1)
        self.state.update(mean=mean, deviation=np.sqrt(variance))

    def transform(self, items: Sequence[FrontalFace], /) -> list[Descriptors]:
        flow, positions = self._flow(), self._positions()
        return [Descriptors(self._values(face, flow), positions) for face in items]

    def _values(self, face: FrontalFace, flow: Flow | None) -> np.ndarray:
        scores = (self._bends([face], flow)[0] - self.state["mean"]) / self.state["deviation"]
        scores = self.limit * np.tanh(scores / self.limit)
        both = scores + _mirror(scores)
        both = both[::2] + both[1::2]
        values = (both[:, ::2] + both[:, 1::2])[_FACE & (_X > 0)] / 8
        if self.landmarks:
            shifts = face.landmarks - mean_landmarks()
            even = (shifts + shifts[MIRRORED] * [-1, 1, 1])[_left_landmarks()] / 2
            values = np.vstack([values, _PER_MM * even])
        return values.astype(np.float32)

    def _bends(self, faces: Sequence[FrontalFace], flow: Flow | None) -> np.ndarray:
        """How fast the normal twists, turns across and turns down: (faces, rows, columns, 3)."""
        sampled = []
        for face in faces:
            down, across = np.gradient(gaussian_filter(face.depth, self.smoothing, truncate=3))
            z = 1 / np.sqrt(1 + down**2 + across**2)
            (x_down, x_across), (y_down, y_across) = np.gradient(-across * z), np.gradient(down * z)
            image = np.dstack([(y_across - x_down) / 2, x_across, -y_down])
            places = face.places(_SAMPLES) if self.warp else np.dstack(_SAMPLES.centres())
            if flow:
                places = flow.follow(_root(image), places, _STEPS)
            sampled.append(sample(image, places))
        return np.array(sampled)

    def _flow(self) -> Flow | None:
        return Flow(_SAMPLES, self.state["template"], self.state["weights"]) if self.flow else None

    def _positions(self) -> np.ndarray:
        cells = np.dstack([_X, _Y])[_FACE & (_X > 0)]
        landmarks = mean_landmarks()[_left_landmarks() & self.landmarks, :2]
        return np.vstack([cells, landmarks]).astype(np.float32)


def _root(bends: np.ndarray) -> np.ndarray:
    """A signed square root, so that the folds of the cheeks steer the flow as well as the lips."""
    return bends / np.sqrt(np.abs(bends) + _FLAT)


def _mirror(bends: np.ndarray) -> np.ndarray:
    """A mirror changes the sign of a twist."""
    return bends[:, ::-1] * np.array([-1, 1, 1], np.float32)


def _moments(bends: np.ndarray, floor: float) -> tuple[np.ndarray, np.ndarray]:
    """The mean over faces and their mirror images, and the variance plus `floor` of its average."""
    mean = bends.mean(axis=0)
    mean = (mean + _mirror(mean)) / 2
    variance = ((bends - mean) ** 2).mean(axis=0)
    variance = (variance + variance[:, ::-1]) / 2
    return mean, variance + floor * max(float(variance[_INSIDE].mean()), _FLAT**2)


def _left_landmarks() -> np.ndarray:
    """Those on the subject's left, and on the midline."""
    return mean_landmarks()[:, 0] >= mean_landmarks()[MIRRORED, 0]
