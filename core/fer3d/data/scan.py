"""Scans and their landmarks."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from fer3d.data.item import Item
from fer3d.errors import UserError

_SIDES = ("right", "left")
_EYE = (
    "inner",
    "upper_inner",
    "upper",
    "upper_outer",
    "outer",
    "lower_outer",
    "lower",
    "lower_inner",
)
_BROW = (*(f"upper_{k}" for k in (1, 2, 3, 4, 5)), *(f"lower_{k}" for k in (5, 4, 3, 2, 1)))
_NOSE = ("nose_bridge", "nose_saddle", "nose_side", "nose_wing", "nostril_outer", "nostril_inner")

#: BU-3DFE's 68 inner points in its own order, then the nose tip. Sides are the subject's own.
#: Brows are numbered from the nose outward, and lips from the subject's right.
LANDMARK_NAMES: tuple[str, ...] = (
    *(f"{side}_eye_{part}" for side in _SIDES for part in _EYE),
    *(f"{side}_brow_{part}" for side in _SIDES for part in _BROW),
    *(f"right_{part}" for part in _NOSE),
    *(f"left_{part}" for part in reversed(_NOSE)),
    "mouth_right",
    *(f"upper_lip_{k}" for k in (1, 2, 3, 4, 5)),
    "mouth_left",
    *(f"lower_lip_{k}" for k in (5, 4, 3, 2, 1)),
    "inner_mouth_right",
    *(f"inner_upper_lip_{k}" for k in (1, 2, 3)),
    "inner_mouth_left",
    *(f"inner_lower_lip_{k}" for k in (3, 2, 1)),
    "nose_tip",
)


@dataclass(frozen=True, eq=False)
class Landmarks(Item):
    """Points by name, and where they came from: file, automatic or file+automatic."""

    noun = "landmarks"
    points: Mapping[str, np.ndarray]
    source: str

    def to_arrays(self) -> dict[str, np.ndarray]:
        return {
            "landmark_names": np.array([name.encode() for name in self.points], dtype=bytes),
            "landmarks": np.array(list(self.points.values()), dtype=float).reshape(-1, 3),
            "landmark_source": np.array([self.source.encode()]),
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        names = [name.decode() for name in arrays["landmark_names"].tolist()]
        points = dict(zip(names, arrays["landmarks"], strict=True))
        return cls(points, arrays["landmark_source"][0].decode())


@dataclass(frozen=True, eq=False)
class Scan(Item):
    """A surface: `vertices` (n, 3) float64, `triangles` (m, 3) int32, and landmarks by name.

    A reader gives it in the file's own frame and unit. Once aligned it is in millimetres, with the
    nose tip at the origin, y up, the face looking along +z and the subject's left toward +x.
    """

    noun = "a scan"
    vertices: np.ndarray
    triangles: np.ndarray
    landmarks: Mapping[str, np.ndarray] = field(default_factory=dict)
    landmark_source: str = "file"

    def __post_init__(self) -> None:
        # One memory layout, so that numba compiles each kernel once.
        object.__setattr__(self, "vertices", np.require(self.vertices, np.float64, ["C", "W", "E"]))
        object.__setattr__(self, "triangles", np.require(self.triangles, np.int32, ["C", "W", "E"]))

    def points(self, names: Iterable[str] = LANDMARK_NAMES) -> np.ndarray:
        """The named landmarks, as rows."""
        names = list(names)
        if missing := [name for name in names if name not in self.landmarks]:
            raise UserError(
                f"landmarks are missing: {', '.join(missing)}. Supply them in its file."
            )
        return np.array([self.landmarks[name] for name in names], dtype=float).reshape(-1, 3)

    def moved(self, move: Callable[[np.ndarray], np.ndarray]) -> Self:
        """A copy with `move`, a function of (n, 3) points, applied to vertices and landmarks."""
        landmarks = dict(zip(self.landmarks, move(self.points(self.landmarks)), strict=True))
        return replace(self, vertices=move(self.vertices), landmarks=landmarks)

    def to_arrays(self) -> dict[str, np.ndarray]:
        landmarks = Landmarks(self.landmarks, self.landmark_source).to_arrays()
        return {"vertices": self.vertices, "triangles": self.triangles, **landmarks}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        landmarks = Landmarks.from_arrays(arrays)
        return cls(arrays["vertices"], arrays["triangles"], landmarks.points, landmarks.source)
