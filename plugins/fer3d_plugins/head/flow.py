"""Slides a grid over a face until it shows what a template shows, smoothly and by a few mm."""

import numpy as np

from fer3d_plugins.geometry.raster import Window
from fer3d_plugins.head.warp import sample

#: Millimetres over which the slides of two places are alike.
REACH = 10.0
#: The prior's weight. Neighbouring samples share their errors, so it is well above 1.
STIFFNESS = 8.0


class Flow:
    """Lucas-Kanade under a Gaussian process prior.

    `template` is (rows, columns, channels) on `grid`, and `weights` its inverse variances. Its own
    gradients stand in for each face's, so one matrix serves every step.
    """

    def __init__(self, grid: Window, template: np.ndarray, weights: np.ndarray) -> None:
        x, y = grid.centres()
        self._template, self._down, self._across = template, _waves(y[:, 0]), _waves(x[0])
        slopes = np.stack(
            [np.gradient(template, x[0], axis=1), np.gradient(template, y[:, 0], axis=0)]
        )
        self._pulls = (weights * slopes).astype(np.float32)
        # The waves are separable, which spares a matrix with a row for every sample.
        normal = np.einsum(
            "pqyx,yi,yk,xj,xl->pijqkl",
            np.einsum("pyxc,qyxc->pqyx", self._pulls, slopes),
            *(self._down, self._down, self._across, self._across),
            optimize=["einsum_path", (1, 2), (1, 2), (0, 1), (0, 1)],
        ).reshape(2 * self._down.shape[1] * self._across.shape[1], -1)
        self._inverse = np.linalg.inv(normal + STIFFNESS * np.eye(len(normal))).astype(np.float32)

    def follow(self, image: np.ndarray, places: np.ndarray, steps: int) -> np.ndarray:
        """`places`, (rows, columns, 2), moved to where `image` is most like the template."""
        heights = np.zeros((2, self._down.shape[1], self._across.shape[1]), np.float32)
        moved = places
        for _ in range(steps):
            forces = np.einsum("pyxc,yxc->pyx", self._pulls, self._template - sample(image, moved))
            pull = self._down.T @ forces @ self._across - STIFFNESS * heights
            heights += (self._inverse @ pull.ravel()).reshape(heights.shape)
            moved = places + (self._down @ heights @ self._across.T).transpose(1, 2, 0)
        return moved


def _waves(coordinates: np.ndarray) -> np.ndarray:
    """Columns whose sum, with standard normal heights, has a Gaussian covariance of `REACH`."""
    values, vectors = np.linalg.eigh(
        np.exp(-((coordinates[:, None] - coordinates) ** 2) / 2 / REACH**2)
    )
    kept = values > 0.02 * values[-1]
    return (vectors[:, kept] * np.sqrt(values[kept])).astype(np.float32)
