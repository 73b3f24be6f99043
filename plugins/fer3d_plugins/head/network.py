"""A small convolutional network that places the landmarks on a roughly frontal depth view.

`tools/build_head_network.py` trains it on the head model. It runs in numpy, so that landmarking
doesn't wait for torch to load.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from fer3d import LANDMARK_NAMES
from fer3d_plugins.geometry.raster import Window
from fer3d_plugins.head.model import mean_landmarks, mirror_name

WEIGHTS = Path(__file__).with_name("network.npz")
PIXEL_MM = 1.6
VIEW = Window(-76.8, 76.8, -89.6, 89.6, 112, 96)
#: The heat maps' cells.
CELLS = Window(VIEW.left, VIEW.right, VIEW.bottom, VIEW.top, VIEW.rows // 4, VIEW.columns // 4)
#: The depths between which a surface may belong to the face.
FAR_MM, NEAR_MM = -95.0, 35.0
DEPTH_UNIT_MM = 10.0
MIRRORED = np.array([LANDMARK_NAMES.index(mirror_name(name)) for name in LANDMARK_NAMES])

#: Input channels, output channels, kernel side and stride, by name.
LAYERS = {
    "half": (4, 16, 4, 2),
    "quarter": (16, 32, 4, 2),
    "quarter_2": (32, 32, 3, 1),
    "eighth": (32, 64, 3, 2),
    "eighth_2": (64, 64, 3, 1),
    "whole": (64, 96, 3, 2),
    "whole_2": (96, 96, 3, 1),
    "whole_3": (96, 64, 3, 1),
    "back_eighth": (64, 32, 3, 1),
    "back_quarter": (32, 64, 3, 1),
    "maps": (64, 2 * len(LANDMARK_NAMES), 1, 1),
}


@dataclass(frozen=True)
class Sighting:
    """Landmarks (69, 3) in the view's frame, and how far each may be off, in millimetres."""

    points: np.ndarray
    doubt: np.ndarray


def channels(depth: np.ndarray) -> np.ndarray:
    """Views (n, rows, columns) as the network's input: two of the normal, depth, and a mask."""
    seen = (depth > FAR_MM) & (depth < NEAR_MM)
    depth = np.where(seen, depth, np.nan).astype(np.float32)
    down, across = np.nan_to_num(np.gradient(depth, PIXEL_MM, axis=(1, 2)))
    length = np.sqrt(1 + across**2 + down**2) / 2
    level = np.nan_to_num(depth / 30 + 1)
    return np.stack([across / length, down / length, level, seen], axis=-1)


def forward(image: Any, layer: Callable[[str, Any], Any], enlarge: Callable[[Any], Any]) -> Any:
    """The wiring, for numpy or torch. It gives a heat map, then a depth map, for each landmark."""
    quarter = layer("quarter_2", layer("quarter", layer("half", image)))
    eighth = layer("eighth_2", layer("eighth", quarter))
    whole = layer("whole_3", layer("whole_2", layer("whole", eighth)))
    eighth = layer("back_eighth", eighth + enlarge(whole))
    return layer("maps", layer("back_quarter", quarter + enlarge(eighth)))


def sight_landmarks(depth: np.ndarray) -> Sighting:
    """The landmarks in a `VIEW` of depths, from the view and its mirror image."""
    image = channels(np.stack([depth, depth[:, ::-1]]))
    maps = forward(image, _convolve, lambda maps: maps.repeat(2, axis=1).repeat(2, axis=2))
    maps = maps.reshape(2, CELLS.rows, CELLS.columns, 2, -1)
    heat, lift = (maps[0] + maps[1, :, ::-1][..., MIRRORED]).reshape(-1, 2, len(MIRRORED)).swapaxes(
        0, 1
    ) / 2
    shares = np.exp(heat - heat.max(axis=0), dtype=float)
    shares /= shares.sum(axis=0)
    cells = np.stack(CELLS.centres(), axis=-1).reshape(-1, 2)
    places = shares.T @ cells
    doubt = np.sqrt(shares.T @ (cells**2).sum(axis=1) - (places**2).sum(axis=1))
    depths = mean_landmarks()[:, 2] + DEPTH_UNIT_MM * (shares * lift).sum(axis=0)
    return Sighting(np.column_stack([places, depths]), doubt)


@cache
def _weights() -> dict[str, np.ndarray]:
    with np.load(WEIGHTS) as file:
        return {name: file[name].astype(np.float32) for name in file}


def _convolve(name: str, maps: np.ndarray) -> np.ndarray:
    _, _, side, stride = LAYERS[name]
    margin = (side - 1) // 2
    padded = np.pad(maps, ((0, 0), (margin, margin), (margin, margin), (0, 0)))
    windows = np.lib.stride_tricks.sliding_window_view(padded, (side, side), axis=(1, 2))
    windows = windows[:, ::stride, ::stride].transpose(0, 1, 2, 4, 5, 3)
    result = np.tensordot(windows, _weights()[name], 3) + _weights()[f"{name}_bias"]
    return result if name == "maps" else np.maximum(result, 0)
