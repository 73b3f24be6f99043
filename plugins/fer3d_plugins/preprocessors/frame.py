"""The aligned frame: how a scan's landmarks lead to it, and whether a scan stands in it."""

import math
from dataclasses import replace

import numpy as np

from fer3d import LANDMARK_NAMES, Scan, UserError
from fer3d_plugins.geometry.similarity import Similarity, fit_similarity
from fer3d_plugins.head.model import mean_landmarks

#: A point in the skull, behind the eyes. Triangles face away from it.
INSIDE_HEAD = np.array([0.0, 25.0, -80.0])

# Millimetres in a millimetre, a centimetre, an inch and a metre.
_UNITS = (1.0, 10.0, 25.4, 1000.0)
# A face this much larger or smaller than the template in every unit has an arbitrary scale.
_SIZE_RANGE = 1.25
# Root mean square millimetres from the template, at its size. A scream leaves about 8.
_WORST_FIT = 14.0
_INDEX = {name: k for k, name in enumerate(LANDMARK_NAMES)}


def _stability(name: str) -> float:
    """A landmark's weight in the fit.

    Brows and the upper lip get a little: without them, the length of the nose would set the pitch.
    """
    if name.endswith(("eye_inner", "eye_outer", "nose_bridge", "nose_saddle", "nose_tip")):
        return 1.0
    weights = {
        "nose": 0.5,
        "nostril": 0.5,
        "brow": 0.1,
        "eye": 0.3,
        "upper_lip": 0.25,
        "mouth": 0.1,
    }
    return next((weight for part, weight in weights.items() if part in name), 0.01)


_WEIGHTS = np.array([_stability(name) for name in LANDMARK_NAMES])


def alignment(scan: Scan) -> Similarity:
    """The move from the scan's own frame and unit to the aligned frame."""
    points, template, weights = _paired(scan)
    shape = fit_similarity(points, template)
    error = _distance(shape(points), template)
    mirror = fit_similarity(-points, template)
    if (mirrored := _distance(mirror(-points), template)) < min(0.8 * error, _WORST_FIT):
        raise UserError(
            f"its landmarks are mirrored: they fit a face to {mirrored:.1f} mm with left and right "
            f"swapped, and to {error:.1f} mm as named. Name sides as the subject's own, and check "
            "that no axis of the scan is flipped."
        )
    if not error < _WORST_FIT:
        raise UserError(
            f"its landmarks fit no face: at best they lie {error:.0f} mm from an average face's, "
            f"and {_WORST_FIT:.0f} mm is the limit. Check their names and their order."
        )
    move = fit_similarity(points, template, weights)
    # Stable landmarks lie close together, so they tell the size less well than all do.
    unit = min(_UNITS, key=lambda unit: abs(math.log(unit / shape.scale)))
    if not 1 / _SIZE_RANGE < unit / shape.scale < _SIZE_RANGE:
        unit = move.scale
    nose_tip = scan.landmarks.get("nose_tip", move.inverse()(np.zeros(3)))
    return replace(move, scale=unit, translation=-unit * move.rotation @ nose_tip)


def require_aligned(scan: Scan, step: str) -> None:
    if not is_aligned(scan):
        raise UserError(f'{step} needs an aligned scan. Put "align" first in `preprocess`.')


def is_aligned(scan: Scan) -> bool:
    """Whether its landmarks stand in the aligned frame, give or take an augmenter's turn."""
    try:
        points, template, weights = _paired(scan)
    except UserError:
        return False
    move = fit_similarity(points, template, weights)
    turn = math.degrees(math.acos(np.clip((np.trace(move.rotation) - 1) / 2, -1, 1)))
    if "nose_tip" in scan.landmarks:
        offset = np.linalg.norm(scan.landmarks["nose_tip"])
    else:
        offset = np.linalg.norm(move.translation)
    return bool(offset < 3 and turn < 45 and 0.6 < move.scale < 1.6)


def _paired(scan: Scan) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The scan's known landmarks, the template's of the same names, and their weights."""
    names = [name for name in LANDMARK_NAMES if name in scan.landmarks]
    rows = [_INDEX[name] for name in names]
    points, template, weights = scan.points(names), mean_landmarks()[rows], _WEIGHTS[rows]
    # Landmarks in one plane can't tell a face from its mirror image.
    if np.count_nonzero(weights >= 0.5) < 3 or len(names) < 4 or _thickness(template) < 2:
        raise UserError(
            f"its {len(names)} landmarks don't fix the face's pose. Give at least two eye corners, "
            "the nose tip and both mouth corners."
        )
    if not (np.isfinite(points).all() and np.ptp(points, axis=0).any()):
        raise UserError("its landmarks fit no face: they coincide or are not numbers. Fix them.")
    return points, template, weights


def _thickness(points: np.ndarray) -> float:
    centred = points - points.mean(axis=0)
    return math.sqrt(abs(np.linalg.eigvalsh(centred.T @ centred)[0]) / len(points))


def _distance(points: np.ndarray, others: np.ndarray) -> float:
    return math.sqrt(((points - others) ** 2).sum() / len(points))
