"""Meshes with known geometry."""

from dataclasses import replace

import numpy as np

from fer3d import LANDMARK_NAMES, Scan
from fer3d_plugins.head.model import load_head, mean_landmarks
from fer3d_plugins.preprocessors.align import Align
from fer3d_plugins.preprocessors.crop import Crop
from fer3d_plugins.preprocessors.despike import Despike
from fer3d_plugins.preprocessors.fill_holes import FillHoles
from fer3d_plugins.preprocessors.smooth import Smooth


def sheet(height, spacing, side=120.0, jitter=0.0):
    """Vertices and triangles of z = height(x, y) over a square, facing +z."""
    n = round(side / spacing) + 1
    places = np.mgrid[:n, :n].reshape(2, -1).T - (n - 1) / 2
    x, y = (places + np.random.default_rng(0).uniform(-jitter, jitter, places.shape)).T * spacing
    index = np.arange(n * n).reshape(n, n)
    quads = np.stack([index[:-1, :-1], index[1:, :-1], index[1:, 1:], index[:-1, 1:]], axis=-1)
    return np.column_stack([x, y, height(x, y)]), quads[..., [0, 1, 2, 0, 2, 3]].reshape(-1, 3)


def flat(x, y):
    return 0 * x


def dome(x, y):
    """A sphere of radius 100 whose top is the origin."""
    return np.sqrt(100**2 - x**2 - y**2) - 100


def as_aligned(vertices, triangles):
    """Any mesh, with landmarks that put it in the aligned frame."""
    return Scan(vertices, triangles, dict(zip(LANDMARK_NAMES, mean_landmarks(), strict=True)))


def without(scan, inside):
    """The scan, less the triangles whose centres satisfy `inside(x, y)`."""
    x, y, _ = scan.vertices[scan.triangles].mean(axis=1).T
    return replace(scan, triangles=scan.triangles[~inside(x, y)])


def head(**actions):
    """The shipped mean head, whole, with the named facial actions."""
    model = load_head()
    weights = np.zeros(len(model.action_names))
    for name, weight in actions.items():
        weights[model.action_names.index(name)] = weight
    cage = model.cage(np.zeros(len(model.identity_modes)), weights)
    landmarks = dict(zip(LANDMARK_NAMES, (model.to_landmarks @ cage).astype(float), strict=True))
    return Scan(model.to_surface @ cage, model.triangles, landmarks, "automatic")


def preprocessed(scan):
    for step in (Align, Despike, FillHoles, Crop, Smooth):
        scan = step().apply(scan)
    return scan


def area(vertices, triangles):
    a, b, c = vertices[triangles].transpose(1, 0, 2)
    return np.linalg.norm(np.cross(b - a, c - a), axis=1).sum() / 2
