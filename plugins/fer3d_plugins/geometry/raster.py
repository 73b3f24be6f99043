"""A z-buffer: what a viewer at z = +infinity sees of a mesh, at pixel centres."""

import math
from dataclasses import dataclass

import numpy as np

from fer3d_plugins.jit import kernel


@dataclass(frozen=True)
class Window:
    """A rectangle of the xy plane, cut into pixels. Row 0 is the top one."""

    left: float
    right: float
    bottom: float
    top: float
    rows: int
    columns: int

    @classmethod
    def square(cls, x: float, y: float, side: float, pixels: int) -> "Window":
        """The square centred on (x, y)."""
        return cls(x - side / 2, x + side / 2, y - side / 2, y + side / 2, pixels, pixels)

    def to_pixels(self, points: np.ndarray) -> np.ndarray:
        """(n, 3) points as (column, row, z), where pixel centres are whole numbers."""
        pixels = np.array(points, dtype=float, order="C")
        pixels[:, 0] = (pixels[:, 0] - self.left) * (self.columns / (self.right - self.left)) - 0.5
        pixels[:, 1] = (self.top - pixels[:, 1]) * (self.rows / (self.top - self.bottom)) - 0.5
        return pixels

    def centres(self) -> tuple[np.ndarray, np.ndarray]:
        """The x and the y of every pixel's centre, each (rows, columns)."""
        x = self.left + (np.arange(self.columns) + 0.5) * (self.right - self.left) / self.columns
        y = self.top - (np.arange(self.rows) + 0.5) * (self.top - self.bottom) / self.rows
        grid = np.meshgrid(x, y)
        return grid[0], grid[1]


@dataclass(frozen=True)
class Raster:
    """Each pixel's `depth` (the greatest z, or NaN) and the `triangle` seen there (or -1)."""

    depth: np.ndarray
    triangle: np.ndarray
    _pixels: np.ndarray
    _triangles: np.ndarray

    def interpolate(self, values: np.ndarray, background: float = math.nan) -> np.ndarray:
        """Vertex `values`, (n,) or (n, c), as an image of (rows, columns) or (rows, columns, c)."""
        table = np.require(values, np.float64, ["C", "W", "E"]).reshape(len(self._pixels), -1)
        image = np.full((*self.depth.shape, table.shape[1]), float(background))
        _interpolate(self._pixels, self._triangles, self.triangle, table, image)
        return image.reshape(self.depth.shape + values.shape[1:])


def rasterize(vertices: np.ndarray, triangles: np.ndarray, window: Window) -> Raster:
    """Project along z. Triangles show from both sides, so their winding doesn't matter."""
    pixels = window.to_pixels(vertices)
    triangles = np.require(triangles, np.int32, ["C", "W", "E"])
    depth = np.full((window.rows, window.columns), np.nan)
    triangle = np.full(depth.shape, -1, np.int32)
    _draw(pixels, triangles, depth, triangle)
    return Raster(depth, triangle, pixels, triangles)


# Lets a pixel centre on a shared edge fall in both triangles, never between them.
_SLACK = 1e-9


@kernel
def _draw(pixels: np.ndarray, triangles: np.ndarray, depth: np.ndarray, seen: np.ndarray) -> None:
    rows, columns = depth.shape
    for t in range(len(triangles)):
        a, b, c = triangles[t, 0], triangles[t, 1], triangles[t, 2]
        ax, bx, cx = pixels[a, 0], pixels[b, 0], pixels[c, 0]
        left = np.ceil(max(min(ax, bx, cx) - _SLACK, 0.0))
        right = np.floor(min(max(ax, bx, cx) + _SLACK, columns - 1.0))
        if not left <= right:
            continue
        ay, by, cy = pixels[a, 1], pixels[b, 1], pixels[c, 1]
        top = np.ceil(max(min(ay, by, cy) - _SLACK, 0.0))
        bottom = np.floor(min(max(ay, by, cy) + _SLACK, rows - 1.0))
        area = (bx - ax) * (cy - ay) - (by - ay) * (cx - ax)
        if not (top <= bottom and abs(area) > 1e-12):
            continue
        inverse = 1 / area
        ux, uy = (cy - ay) * inverse, (ax - cx) * inverse
        vx, vy = (ay - by) * inverse, (bx - ax) * inverse
        az = pixels[a, 2]
        uz, vz = pixels[b, 2] - az, pixels[c, 2] - az
        for row in range(int(top), int(bottom) + 1):
            for column in range(int(left), int(right) + 1):
                u = ux * (column - ax) + uy * (row - ay)
                v = vx * (column - ax) + vy * (row - ay)
                if min(u, v, 1 - u - v) >= -_SLACK:
                    z = az + u * uz + v * vz
                    if not z <= depth[row, column]:
                        depth[row, column] = z
                        seen[row, column] = t


@kernel
def _interpolate(
    pixels: np.ndarray,
    triangles: np.ndarray,
    seen: np.ndarray,
    values: np.ndarray,
    image: np.ndarray,
) -> None:
    for row in range(seen.shape[0]):
        for column in range(seen.shape[1]):
            t = seen[row, column]
            if t < 0:
                continue
            a, b, c = triangles[t, 0], triangles[t, 1], triangles[t, 2]
            bx, by = pixels[b, 0] - pixels[a, 0], pixels[b, 1] - pixels[a, 1]
            cx, cy = pixels[c, 0] - pixels[a, 0], pixels[c, 1] - pixels[a, 1]
            x, y = column - pixels[a, 0], row - pixels[a, 1]
            area = bx * cy - by * cx
            u, v = (x * cy - y * cx) / area, (y * bx - x * by) / area
            for k in range(values.shape[1]):
                first = values[a, k]
                image[row, column, k] = (
                    first + u * (values[b, k] - first) + v * (values[c, k] - first)
                )
