"""A simulated range scanner, pointed at the head model."""

import numpy as np

from fer3d import LANDMARK_NAMES, Scan
from fer3d_plugins.geometry.raster import Window, rasterize
from fer3d_plugins.geometry.similarity import Similarity
from fer3d_plugins.geometry.topology import without_unused
from fer3d_plugins.head.model import load_head

PITCH_MM = 1.4
#: Neighbouring samples further apart in depth than this are not joined.
STEP_MM = 14.0
SPIKE_SHARE = 3e-4


def scan_face(cage: np.ndarray, pose: Similarity, noise: float, rng: np.random.Generator) -> Scan:
    """The face as seen along z, from brow to chin, with its own grid and `noise` mm in depth."""
    head = load_head()
    vertices = pose(head.to_surface @ cage)
    outside = head.to_surface @ _beyond_face(head.mean)
    x, y = pose.translation[:2] + rng.uniform(0, PITCH_MM, 2)
    window = Window.square(x, y, 180 * PITCH_MM, 180)
    raster = rasterize(vertices, head.triangles[outside[head.triangles[:, 0]] < 0.3], window)
    depth = np.where(raster.interpolate(outside) < 0, raster.depth, np.nan)
    points, triangles = range_surface(window, depth, STEP_MM)
    spikes = rng.random(len(points)) < SPIKE_SHARE
    points[:, 2] += rng.normal(0, noise * np.where(spikes, 30, 1))
    landmarks = dict(zip(LANDMARK_NAMES, pose(head.to_landmarks @ cage), strict=True))
    return Scan(points, triangles, landmarks)


def _beyond_face(points: np.ndarray) -> np.ndarray:
    """Negative on the mean head's face, which ends before the ears and the neck."""
    x, y, z = points.T
    return np.maximum(np.hypot(x / 85, (y - 8) / 94) - 1, (-z - 88 - 0.5 * np.minimum(y, 0)) / 80)


def range_surface(window: Window, depth: np.ndarray, step: float) -> tuple[np.ndarray, np.ndarray]:
    """Vertices, and two triangles a cell, less those that miss a corner or cross a `step`."""
    index = np.arange(depth.size).reshape(depth.shape)
    a, b, c, d = index[:-1, :-1], index[1:, :-1], index[1:, 1:], index[:-1, 1:]
    triangles = np.stack([a, b, c, a, c, d]).reshape(2, 3, -1).transpose(1, 2, 0).reshape(3, -1)
    corners = depth.ravel()[triangles]
    points = np.stack([*window.centres(), depth], axis=-1).reshape(-1, 3)
    return without_unused(points, triangles.T[np.ptp(corners, axis=0) < step])
