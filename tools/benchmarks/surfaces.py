"""Meshes whose principal curvatures are known exactly."""

from collections.abc import Iterator

import numpy as np
import trimesh

from fer3d import Scan
from fer3d_plugins.geometry.raster import Window
from fer3d_plugins.head.scanner import range_surface
from fer3d_plugins.preprocessors.frame import INSIDE_HEAD


def analytic_surfaces() -> Iterator[tuple[str, Scan, np.ndarray]]:
    """A name, a mesh, and each vertex's k1 and k2: NaN near a border, where no fit is judged."""
    sphere = trimesh.creation.icosphere(4, radius=15)
    exact = np.full((len(sphere.vertices), 2), 1 / 15)
    yield "sphere", Scan(sphere.vertices + INSIDE_HEAD, sphere.faces), exact

    torus = trimesh.creation.torus(20, 8, major_sections=120, minor_sections=48)
    reach = np.hypot(*torus.vertices[:, :2].T)
    exact = np.column_stack([np.full(len(reach), 1 / 8), (reach - 20) / (8 * reach)])
    yield "torus", Scan(torus.vertices + INSIDE_HEAD, torus.faces), exact

    yield "wave", *_wave()


def _wave(height: float = 5, a: float = 1 / 12, b: float = 1 / 9) -> tuple[Scan, np.ndarray]:
    """z = height sin(ax) cos(by), sampled irregularly."""
    grid, triangles = range_surface(Window.square(0, 0, 70, 70), np.zeros((70, 70)), 1)
    x, y, _ = (grid + np.random.default_rng(0).uniform(-0.25, 0.25, grid.shape)).T
    z = height * np.sin(a * x) * np.cos(b * y)
    p, q = height * a * np.cos(a * x) * np.cos(b * y), -height * b * np.sin(a * x) * np.sin(b * y)
    r, s, t = -a * a * z, -height * a * b * np.cos(a * x) * np.sin(b * y), -b * b * z
    metric = 1 + p * p + q * q
    mean = (2 * p * q * s - (1 + q * q) * r - (1 + p * p) * t) / (2 * metric**1.5)
    spread = np.sqrt(np.maximum(mean**2 - (r * t - s * s) / metric**2, 0))
    exact = np.column_stack([mean + spread, mean - spread])
    exact[np.maximum(abs(x), abs(y)) > 28] = np.nan
    return Scan(np.column_stack([x, y, z]), triangles), exact
