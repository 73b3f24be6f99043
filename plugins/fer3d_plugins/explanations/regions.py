"""Credits a label to regions of the face, by undoing the expression one region at a time.

It only asks the model for probabilities, so it works for any pipeline. Covering a region would show
the model a face unlike any that it trained on; relaxing the region shows it an ordinary one.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist
from scipy.special import logit, softmax

from fer3d import LANDMARK_NAMES, NEUTRAL, Scan
from fer3d_plugins.head.facs import PREVALENCE, personal_expression
from fer3d_plugins.head.fit import HeadFit, fit_head
from fer3d_plugins.head.model import SKIN, load_head

#: The regions' centres as seen from the front, and their reach, in millimetres from the nose tip.
CENTRES = np.array([(x, y) for y in (68, 50, 32, 10, -14, -36, -62) for x in (-46, -23, 0, 23, 46)])
REACH = 9.0
SURE = 1e-15


def region_evidence(
    scan: Scan, classes: Sequence[str], probabilities: Callable[[Sequence[Scan]], np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """The scan's probabilities, and at each vertex the log-odds that its region gave the label.

    A region's share is the mean of what is lost by changing it first, and by changing it last.
    """
    [whole] = probabilities([scan])
    best, second = np.argsort(-whole)[:2]
    fit = fit_head(scan)
    points = np.concatenate([scan.vertices, scan.points()])
    change = _motion(scan, fit, _contrast(classes[best], classes[second]))
    closeness = -cdist(CENTRES, fit.pose(points)[:, :2], "sqeuclidean") / (2 * REACH**2)
    regions = softmax(closeness, axis=0)

    def log_odds(changed: np.ndarray) -> float:
        moved = points + changed[:, None] * change
        vertices, landmarks = np.split(moved, [len(scan.vertices)])
        named = {**scan.landmarks, **dict(zip(LANDMARK_NAMES, landmarks, strict=True))}
        [row] = probabilities([replace(scan, vertices=vertices, landmarks=named)])
        return float(logit(np.clip(row[best], SURE, 1 - SURE)))

    before, after = log_odds(np.zeros(len(points))), log_odds(np.ones(len(points)))
    shares = [(before - log_odds(region) + log_odds(1 - region) - after) / 2 for region in regions]
    return whole, np.array(shares) @ regions[:, : len(scan.vertices)]


def _contrast(label: str, runner_up: str) -> np.ndarray:
    """The facial actions to compare with: none or, for a neutral face, its runner-up's."""
    if label == NEUTRAL and runner_up in PREVALENCE:
        return personal_expression(runner_up, np.random.default_rng(0))
    return np.zeros(len(load_head().action_names))


def _motion(scan: Scan, fit: HeadFit, actions: np.ndarray) -> np.ndarray:
    """How vertices, then landmarks, would move if the same person made `actions` instead."""
    head, back = load_head(), fit.pose.inverse()
    now, then = (back(head.cage(fit.identity, weights)) for weights in (fit.actions, actions))
    skin = head.parts == SKIN
    distances, nearest = KDTree(fit.vertices[skin]).query(scan.vertices, k=12)
    weights = softmax(-2 * np.log(distances * fit.pose.scale + 1), axis=1)
    surface = np.einsum("nk,nkd->nd", weights, (head.to_surface @ (then - now))[skin][nearest])
    landmarks = head.to_landmarks @ (then - now)
    # Preprocessed scans have their nose tip at the origin.
    return np.concatenate([surface, landmarks]) - landmarks[LANDMARK_NAMES.index("nose_tip")]
