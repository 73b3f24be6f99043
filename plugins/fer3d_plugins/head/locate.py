"""Finds the face in a scan, and its landmarks, from geometry alone."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fer3d import LANDMARK_NAMES, Scan, UserError
from fer3d_plugins.geometry.raster import rasterize
from fer3d_plugins.geometry.similarity import Similarity, fit_similarity
from fer3d_plugins.head.model import mean_landmarks
from fer3d_plugins.head.network import VIEW, Sighting, sight_landmarks
from fer3d_plugins.head.search import guess_poses

#: The most median doubt, in millimetres, at each successive look. Past it there is no face.
DOUBT_LIMITS = (45.0, 20.0, 10.0)
SMOOTHING_ROUNDS = 4
#: How far, in millimetres, the median landmark of the scan's own may be from the network's.
MOST_DISAGREEMENT = 15.0
#: Each landmark's say in the pose. Expressions move the lips and brows most.
STEADINESS = np.array(
    [0.3 if "lip" in n or "mouth" in n or "brow" in n else 1.0 for n in LANDMARK_NAMES]
)


@dataclass(frozen=True)
class Face:
    """`pose` takes the scan to the frame, near the aligned one, of `depth` and `sighting`."""

    pose: Similarity
    depth: np.ndarray
    sighting: Sighting


def locate_face(scan: Scan) -> Face:
    """The first guess that still looks like a face once the view has settled on it."""
    for vertices, pose in _starts(scan):
        for limit in DOUBT_LIMITS:
            depth = rasterize(pose(vertices), scan.triangles, VIEW).depth
            face = Face(pose, depth, sight_landmarks(depth))
            if not np.median(face.sighting.doubt) < limit:
                break
            points = pose.inverse()(face.sighting.points)
            pose = fit_similarity(points, mean_landmarks(), STEADINESS / face.sighting.doubt**2)
        else:
            _check_agreement(scan, face)
            return face
    raise UserError(
        "no face was found in the mesh. It must show the nose, the eyes and the mouth, on no more "
        "than one body. Crop it to the head, or supply all its landmarks in a file."
    )


def given_landmarks(scan: Scan) -> tuple[list[int], np.ndarray]:
    """The indices in `LANDMARK_NAMES` of the landmarks that the scan has, and their places."""
    known = [k for k, name in enumerate(LANDMARK_NAMES) if name in scan.landmarks]
    return known, scan.points(LANDMARK_NAMES[k] for k in known)


def _check_agreement(scan: Scan, face: Face) -> None:
    known, points = given_landmarks(scan)
    gaps = np.linalg.norm(face.pose(points) - face.sighting.points[known], axis=1)
    if known and np.median(gaps) > MOST_DISAGREEMENT:
        raise UserError(
            f"its landmarks lie about {np.median(gaps):.0f} mm from those of the face in the mesh. "
            "Correct their names and places, or give none to have all placed automatically."
        )


def _starts(scan: Scan) -> Iterator[tuple[np.ndarray, Similarity]]:
    """Vertices and poses to try: the scan as it is, then smoothed, for a noisy depth camera's."""
    known, points = given_landmarks(scan)
    for rounds in (0, SMOOTHING_ROUNDS):
        vertices = _averaged(scan, rounds) if rounds else scan.vertices
        if len(known) >= 3 and np.ptp(points, axis=0).any():
            yield vertices, fit_similarity(points, mean_landmarks()[known], STEADINESS[known])
        yield from ((vertices, pose) for pose in guess_poses(vertices, scan.triangles))


def _averaged(scan: Scan, rounds: int) -> np.ndarray:
    """Each vertex moved to the mean of its triangles' centres. It needs no unit."""
    corners, vertices = scan.triangles.ravel(), scan.vertices
    counts = np.maximum(np.bincount(corners, minlength=len(vertices)), 1)[:, None]
    for _ in range(rounds):
        centres = vertices[scan.triangles].mean(axis=1).repeat(3, axis=0)
        sums = [np.bincount(corners, axis, len(vertices)) for axis in centres.T]
        vertices = np.column_stack(sums) / counts
    return vertices
