"""Fits the head model's pose, identity and facial actions to a scan."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.linalg import solve_triangular
from scipy.ndimage import map_coordinates
from scipy.optimize import nnls
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from fer3d import Scan
from fer3d_plugins.geometry.normals import vertex_normals
from fer3d_plugins.geometry.raster import rasterize
from fer3d_plugins.geometry.similarity import Similarity, fit_similarity
from fer3d_plugins.head.locate import given_landmarks, locate_face
from fer3d_plugins.head.model import SKIN, load_head, mean_landmarks
from fer3d_plugins.head.network import PIXEL_MM, VIEW

#: For each step, the gap in millimetres past which a point of the surface counts as an outlier.
TOLERANCES = (4.0, 2.5, 1.5)
#: Standard deviations of the gaps, in millimetres: at the surface, at a landmark of the scan's own,
#: and at one of the network's for each millimetre of its doubt.
SURFACE_SD, GIVEN_SD, DOUBT_SD = 0.9, 0.6, 0.35
IDENTITY_SD, ACTION_SD = 1.3, 0.3
#: The size and the reach, in millimetres, of the smooth differences that the model can't express.
RESIDUAL_SD, RESIDUAL_REACH = 1.2, 12.0
#: A landmark further than this from the surface, in millimetres, is over a hole or a spike.
SNAP_MM = 3.0


@dataclass(frozen=True)
class HeadFit:
    """The head that best explains a scan. Points are in the scan's own frame and unit."""

    #: Takes the scan to the model's frame.
    pose: Similarity
    identity: np.ndarray
    #: Weights, none negative, in the order of `Head.action_names`.
    actions: np.ndarray
    #: The fitted surface, joined by `Head.triangles`.
    vertices: np.ndarray
    #: In the order of `LANDMARK_NAMES`. They follow the scan where the model can't.
    landmarks: np.ndarray


def fit_head(scan: Scan) -> HeadFit:
    """Raises `UserError` if the scan holds no face. Its own landmarks guide the fit, and stay."""
    head, face = load_head(), locate_face(scan)
    targets, spreads = face.sighting.points.copy(), DOUBT_SD * np.maximum(face.sighting.doubt, 3)
    known, given = given_landmarks(scan)
    targets[known], spreads[known] = face.pose(given), GIVEN_SD
    move, identity, actions = _fit_weights(face.depth, targets, spreads)

    cage = head.cage(identity, actions)
    fitted = move.inverse()(head.to_landmarks @ cage)
    covariance = RESIDUAL_SD**2 * np.exp(
        -cdist(fitted, fitted, "sqeuclidean") / 2 / RESIDUAL_REACH**2
    )
    fitted += covariance @ np.linalg.solve(covariance + np.diag(spreads**2), targets - fitted)
    landmarks = face.pose.inverse()(_onto_surface(fitted, face.depth))
    landmarks[known] = given
    pose = fit_similarity(landmarks, move(face.pose(landmarks)))
    return HeadFit(pose, identity, actions, pose.inverse()(head.to_surface @ cage), landmarks)


def _fit_weights(
    depth: np.ndarray, targets: np.ndarray, spreads: np.ndarray
) -> tuple[Similarity, np.ndarray, np.ndarray]:
    """The move from the view to the model, identity and actions: first from the landmarks alone,
    then with the surface's point-to-plane gaps too.
    """
    head, (chosen, triangles, surface_modes, landmark_modes) = load_head(), _bases()
    seen = np.dstack([*VIEW.centres(), depth])[np.isfinite(depth)]
    tree, mean = KDTree(seen, balanced_tree=False), head.to_surface[chosen] @ head.mean

    def step(
        move: Similarity, rows: list[np.ndarray], gaps: list[np.ndarray]
    ) -> tuple[Similarity, np.ndarray, np.ndarray]:
        points = move(targets)
        design = np.concatenate([_motions(points), landmark_modes], axis=2) / spreads[:, None, None]
        motion, identity, actions = _solve(
            np.concatenate([*rows, design.reshape(points.size, -1)]),
            np.concatenate([*gaps, ((points - mean_landmarks()) / spreads[:, None]).ravel()]),
        )
        return fit_similarity(targets, points - _motions(points) @ motion), identity, actions

    move, identity, actions = step(fit_similarity(targets, mean_landmarks()), [], [])
    for tolerance in TOLERANCES:
        vertices = head.to_surface @ head.cage(identity, actions)
        distances, nearest = tree.query(move.inverse()(vertices[chosen]))
        matched = move(seen[nearest])
        normals = vertex_normals(vertices, triangles)[chosen]
        normals /= SURFACE_SD * (1 + (distances[:, None] / tolerance) ** 2)
        rows = np.concatenate(
            [normals[:, None] @ part for part in (_motions(matched), surface_modes)], axis=2
        )
        move, identity, actions = step(
            move, [rows[:, 0]], [(normals * (matched - mean)).sum(axis=1)]
        )
    return move, identity, actions


def _onto_surface(points: np.ndarray, depth: np.ndarray) -> np.ndarray:
    """Each point's foot on the view's tangent plane there, if that is near."""
    at = VIEW.to_pixels(points).T[1::-1]
    z, down, across = (
        map_coordinates(image, at, order=1, cval=np.nan)
        for image in (depth, *np.gradient(depth, PIXEL_MM))
    )
    gaps, normals = z - points[:, 2], np.column_stack([-across, down, np.ones(len(z))])
    moves = normals * (gaps / (normals**2).sum(axis=1))[:, None]
    return points + np.nan_to_num(moves) * (np.abs(gaps) < SNAP_MM)[:, None]


def _motions(points: np.ndarray) -> np.ndarray:
    """(n, 3, 7): how points move under a small shift, turn and growth."""
    shifts = np.broadcast_to(np.eye(3), (len(points), 3, 3))
    return np.concatenate([shifts, np.cross(shifts, points[:, None]), points[..., None]], axis=2)


def _solve(design: np.ndarray, side: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The likeliest motion, identity and actions, with no action negative."""
    head = load_head()
    counts = [7, len(head.identity_modes), len(head.action_modes)]
    prior = np.repeat([0, IDENTITY_SD**-2, ACTION_SD**-2], counts)
    upper = np.linalg.cholesky(design.T @ design + np.diag(prior)).T
    right = solve_triangular(upper, design.T @ side, trans="T")
    # In a triangular system the last unknowns stand alone, and the others can then fit exactly.
    free = sum(counts[:2])
    actions = nnls(upper[free:, free:], right[free:])[0]
    rest = solve_triangular(upper[:free, :free], right[:free] - upper[:free, free:] @ actions)
    return rest[:7], rest[7:], actions


@cache
def _bases() -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The face's vertices to match, and their triangles; then, for them and for the landmarks,
    every mode as (n, 3, modes).
    """
    head = load_head()
    raster = rasterize(head.to_surface @ head.mean, head.triangles, VIEW)
    x, y = VIEW.centres()
    shown = np.where(np.hypot(x / 60, (y - 2) / 76) < 1, raster.triangle, -1)[::2, ::2]
    chosen = np.unique(head.triangles[shown[shown >= 0], 0])
    chosen = chosen[head.parts[chosen] == SKIN]
    shapes = np.concatenate([head.identity_modes, head.action_modes])
    shapes = shapes.transpose(1, 2, 0).reshape(len(head.mean), -1)
    surface, landmarks = (
        (operator @ shapes).reshape(operator.shape[0], 3, -1)
        for operator in (head.to_surface[chosen], head.to_landmarks)
    )
    return chosen, head.triangles[np.isin(head.triangles, chosen).any(axis=1)], surface, landmarks
