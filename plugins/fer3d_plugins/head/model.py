"""A linear model of the adult head: identity modes and facial actions on a subdivided surface.

It stands in the aligned frame: millimetres, the mean nose tip at the origin, y up, the face looking
along +z and the subject's left toward +x. `CREDIT.md` names its sources.
"""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from fer3d import LANDMARK_NAMES

if TYPE_CHECKING:
    from scipy.sparse import csr_array

ASSET = Path(__file__).with_name("head.npz")
SKIN, EYEBALL, TEETH = range(3)


@dataclass(frozen=True, eq=False)
class Head:
    """Shapes are kept on a coarse control cage, of which surface and landmarks are linear maps."""

    #: The mean cage, (n, 3).
    mean: np.ndarray
    #: Displacements (modes, n, 3), each of one standard deviation among adults.
    identity_modes: np.ndarray
    #: Displacements (actions, n, 3), each of a facial action at its full strength.
    action_modes: np.ndarray
    action_names: tuple[str, ...]
    #: `to_surface @ cage` is the vertices that `triangles` join.
    to_surface: "csr_array"
    triangles: np.ndarray
    #: `SKIN`, `EYEBALL` or `TEETH`, for each vertex of the surface.
    parts: np.ndarray
    #: `to_landmarks @ cage` is the landmarks, in the order of `LANDMARK_NAMES`.
    to_landmarks: "csr_array"

    def cage(self, identity: np.ndarray, actions: np.ndarray) -> np.ndarray:
        """The cage for identity weights (standard normal) and action weights (0 to 1)."""
        return (
            self.mean
            + np.tensordot(identity.astype(np.float32), self.identity_modes, 1)
            + np.tensordot(actions.astype(np.float32), self.action_modes, 1)
        )

    def prominence(self) -> np.ndarray:
        """The likeliest identity whose nose stands one deviation further out from its eyes."""
        names = ("nose_tip", "right_eye_inner", "left_eye_inner")
        rows = self.to_landmarks[[LANDMARK_NAMES.index(name) for name in names]]
        gains = self.identity_modes[:, :, 2] @ (np.array([1, -0.5, -0.5]) @ rows)
        return gains / np.linalg.norm(gains)


@cache
def load_head() -> Head:
    from scipy.sparse import csr_array

    with np.load(ASSET) as file:

        def operator(name: str) -> csr_array:
            arrays = tuple(file[f"{name}_{part}"] for part in ("data", "indices", "indptr"))
            return csr_array(arrays, shape=(len(arrays[2]) - 1, len(file["mean"])))

        return Head(
            mean=file["mean"],
            identity_modes=file["identity_modes"].astype(np.float32),
            action_modes=file["action_modes"].astype(np.float32),
            action_names=tuple(file["action_names"].tolist()),
            to_surface=operator("to_surface"),
            triangles=file["triangles"],
            parts=file["parts"],
            to_landmarks=operator("to_landmarks"),
        )


@cache
def mean_landmarks() -> np.ndarray:
    """The mean neutral face's landmarks, (69, 3) and read-only, without loading the model."""
    with np.load(ASSET) as file:
        points: np.ndarray = file["mean_landmarks"]
    points.flags.writeable = False
    return points


def mirror_name(name: str) -> str:
    """The name of the same landmark on the face's other side."""
    if "lip" in name:
        return name[:-1] + str((4 if name.startswith("inner") else 6) - int(name[-1]))
    return name.replace("right", "left") if "right" in name else name.replace("left", "right")
