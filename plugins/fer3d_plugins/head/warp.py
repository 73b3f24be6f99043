"""Carries places on the mean face to the same places on a scan, as its landmarks suggest."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import ndimage
from scipy.spatial.distance import cdist

from fer3d import LANDMARK_NAMES, Item, Scan, UserError
from fer3d_plugins.geometry.raster import Window, rasterize
from fer3d_plugins.geometry.similarity import Similarity
from fer3d_plugins.head.model import load_head, mean_landmarks
from fer3d_plugins.jit import kernel

#: One pixel a millimetre, from the forehead to the chin of an open jaw.
VIEW = Window(-72, 72, -108, 92, 200, 144)
#: The depths between which a surface may belong to the face.
FAR_MM, NEAR_MM = -80.0, 25.0
#: A whole face covers over half of the view.
LEAST_COVER = 0.15
#: Standard deviations: of an action's weight, and of a landmark's error in millimetres.
ACTION_SD, LANDMARK_SD = 0.4, 2.0
#: Sizes and reaches, in millimetres, of the smooth differences that the head model can't express.
RESIDUALS = ((3.0, 60.0), (1.5, 15.0))

_STEADY = [k for k, name in enumerate(LANDMARK_NAMES) if "eye" in name or "nos" in name]


@dataclass(frozen=True, eq=False)
class FrontalFace(Item):
    """A scan in the mean face's pose and size: `depth` in `VIEW`, without gaps, and `landmarks`."""

    noun = "a face view"
    depth: np.ndarray
    landmarks: np.ndarray

    def places(self, grid: Window) -> np.ndarray:
        """The x and y, (rows, columns, 2), of what the mean face shows at `grid`'s centres."""
        shifts = _warp(grid) @ (self.landmarks - mean_landmarks()).ravel().astype(np.float32)
        return np.dstack(grid.centres()) + shifts.reshape(grid.rows, grid.columns, 2)


def frontal_face(scan: Scan) -> FrontalFace:
    """The view of an aligned scan. Its eyes and nose give its place and size."""
    own, mean = scan.points()[_STEADY], mean_landmarks()[_STEADY]
    scale = float(np.sqrt(mean.var(axis=0).sum() / own.var(axis=0).sum()))
    move = Similarity(np.eye(3), mean.mean(axis=0) - scale * own.mean(axis=0), scale)
    depth = rasterize(move(scan.vertices), scan.triangles, VIEW).depth
    seen = (depth > FAR_MM) & (depth < NEAR_MM)
    if seen.mean() < LEAST_COVER:
        raise UserError(
            f"its surface covers only {seen.mean():.0%} of the view of the face. "
            "Check that the landmarks belong to this mesh, and that it is whole."
        )
    nearest = ndimage.distance_transform_edt(~seen, return_distances=False, return_indices=True)
    depth = depth[tuple(nearest)].astype(np.float32)
    return FrontalFace(np.where(seen, depth, ndimage.uniform_filter(depth, 5)), move(scan.points()))


@cache
def mean_face() -> FrontalFace:
    head = load_head()
    depth = rasterize(head.to_surface @ head.mean, head.triangles, VIEW).depth
    return FrontalFace(np.fmax(depth, FAR_MM), mean_landmarks())


def sample(image: np.ndarray, places: np.ndarray) -> np.ndarray:
    """An image of `VIEW`, with or without channels, at `places` (..., 2). Its edges extend."""
    rows, columns = VIEW.top - 0.5 - places[..., 1], places[..., 0] - VIEW.left - 0.5
    channels = np.require(np.atleast_3d(image), np.float32, ["C", "W", "E"])
    values = _bilinear(channels, rows.ravel(), columns.ravel())
    return values.reshape(rows.shape + image.shape[2:])


@kernel
def _bilinear(image: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    height, width, channels = image.shape
    values = np.empty((len(rows), channels), np.float32)
    for k in range(len(rows)):
        # Written so that NaN also lands inside the image.
        y = min(rows[k], height - 1.0) if rows[k] > 0 else 0.0
        x = min(columns[k], width - 1.0) if columns[k] > 0 else 0.0
        top, left = min(int(y), height - 2), min(int(x), width - 2)
        v, u = y - top, x - left
        for c in range(channels):
            upper = (1 - u) * image[top, left, c] + u * image[top, left + 1, c]
            lower = (1 - u) * image[top + 1, left, c] + u * image[top + 1, left + 1, c]
            values[k, c] = (1 - v) * upper + v * lower
    return values


@cache
def _warp(grid: Window) -> np.ndarray:
    """The matrix from the landmarks' shifts to the likeliest shifts in x and y on `grid`.

    It is a Gaussian process whose covariance comes from the head model. So, unlike a spline, it
    knows that lips part and that the chin follows the lower one.
    """
    head, knots = load_head(), mean_landmarks()[:, :2]
    modes = np.concatenate([head.identity_modes, ACTION_SD * head.action_modes]).transpose(1, 2, 0)
    raster = rasterize(head.to_surface @ head.mean, head.triangles, grid)
    at_grid = raster.interpolate(head.to_surface @ modes[:, :2].reshape(len(modes), -1), 0)
    at_grid = at_grid.reshape(-1, modes.shape[2])
    at_knots = (head.to_landmarks @ modes.reshape(len(modes), -1)).reshape(-1, modes.shape[2])

    def residual(points: np.ndarray, axes: int) -> np.ndarray:
        squares = cdist(points, knots, "sqeuclidean")
        alike = sum(size**2 * np.exp(-squares / 2 / reach**2) for size, reach in RESIDUALS)
        return np.kron(alike, np.eye(axes, 3))

    among = at_knots @ at_knots.T + residual(knots, 3) + LANDMARK_SD**2 * np.eye(len(at_knots))
    between = at_grid @ at_knots.T + residual(np.dstack(grid.centres()).reshape(-1, 2), 2)
    return (between @ np.linalg.inv(among)).astype(np.float32)
