"""Non-rigid Coherent Point Drift (Myronenko and Song, 2010), from one cloud to many.

No matrix of all pairs is ever held: the kernel is replaced by a basis of low rank, found once for
the moving cloud, and correspondences are summed a target point at a time.
"""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from scipy.linalg import solve_triangular
from scipy.spatial.distance import cdist

from fer3d import UserError
from fer3d_plugins.jit import vector_kernel

if TYPE_CHECKING:
    import torch

#: The basis reproduces the kernel, whose diagonal is 1, to this error.
KERNEL_ERROR = 1e-10
MAX_RANK = 1500
#: A basis function this weak beside the stiffness is solved for alone, outside the linear system.
WEAK = 1e-3
LEAST_VARIANCE = 1e-10
LANES = 16
ONE, ZERO = np.float32(1), np.float32(0)


def normalise(points: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """The points with a mean of 0 and an RMS radius of 1, and their former mean and radius."""
    centre = points.mean(axis=0)
    centred = points - centre
    radius = math.sqrt(np.vdot(centred, centred) / len(points))
    if not 0 < radius < math.inf:
        raise UserError("CPD needs finite points that do not all coincide. Check the scan.")
    return centred / radius, centre, radius


@dataclass(frozen=True)
class Drift:
    """One registration: the field's `weights` in the basis, and the target's centre and radius."""

    weights: np.ndarray
    centre: np.ndarray
    radius: float

    def move(self, lifted: np.ndarray) -> np.ndarray:
        """Where points go, in the target's frame, given `MovingCloud.lift` of them."""
        return lifted @ (np.vstack([np.eye(3), self.weights]) * self.radius) + self.centre


class MovingCloud:
    """The cloud that moves. `beta` is the kernel's width, in units of its RMS radius."""

    def __init__(self, points: np.ndarray, beta: float) -> None:
        self._points, self._centre, self._radius = normalise(
            np.asarray(points, dtype=float, order="C")
        )
        self._beta = beta
        factor, self._pivots = self._pivoted_cholesky()
        self._at_pivots = factor[:, self._pivots].T
        # Turned so that the basis functions are orthogonal, the strongest first.
        strengths, turn = np.linalg.eigh(factor @ factor.T)
        self._strengths, self._turn = strengths[::-1].copy(), turn[:, ::-1].copy()
        self._basis = self._turn.T @ factor

    def lift(self, points: np.ndarray) -> np.ndarray:
        """Any points of the moving cloud's space, in the form that every `Drift` can move."""
        points = (points - self._centre) / self._radius
        kernel = self._kernel(self._points[self._pivots], points)
        return np.hstack(
            [points, solve_triangular(self._at_pivots, kernel, lower=True).T @ self._turn]
        )

    def register(
        self,
        target: np.ndarray,
        stiffness: float = 2.0,
        outliers: float = 0.0,
        iterations: int = 30,
        gpu: "torch.device | None" = None,
    ) -> Drift:
        """Drift to `target`. In the paper, `stiffness` is lambda and `outliers` is w."""
        target, centre, radius = normalise(np.asarray(target, dtype=float, order="C"))
        settings = float(stiffness), float(outliers), iterations
        if gpu is not None:
            from fer3d_plugins.points.cpd_gpu import register_on

            weights = register_on(gpu, self._points, self._basis, target, *settings, LEAST_VARIANCE)
            return Drift(weights, centre, radius)
        weights = _register(self._points, self._basis, self._strengths, target, *settings)
        return Drift(weights.T, centre, radius)

    def _kernel(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return np.exp(cdist(first, second, "sqeuclidean") / (-2 * self._beta**2))

    def _pivoted_cholesky(self) -> tuple[np.ndarray, list[int]]:
        """F, with F.T @ F close to the kernel matrix, and the points that it interpolates."""
        points = self._points
        rows = np.empty((0, len(points)))
        unexplained, pivots = np.ones(len(points)), []
        pivot = int(np.argmin((points**2).sum(axis=1)))
        for rank in range(MAX_RANK):
            if rank == len(rows):
                rows = np.vstack([rows, np.empty((64, len(points)))])
            row = self._kernel(points[[pivot]], points)[0] - rows[:rank, pivot] @ rows[:rank]
            rows[rank] = row / math.sqrt(unexplained[pivot])
            unexplained -= rows[rank] ** 2
            pivots.append(pivot)
            pivot = int(unexplained.argmax())
            if unexplained[pivot] <= KERNEL_ERROR:
                return rows[: rank + 1], pivots
        raise UserError(
            f"beta = {self._beta:g} is too narrow for CPD on {len(points)} points: the field "
            f"would need over {MAX_RANK} basis functions. Use a larger beta or fewer points."
        )


@vector_kernel
def _register(
    source: np.ndarray,
    basis: np.ndarray,
    strengths: np.ndarray,
    target: np.ndarray,
    stiffness: float,
    outliers: float,
    iterations: int,
) -> np.ndarray:
    rank, size = basis.shape
    # Padded to whole vectors with points too far away to match.
    moved = np.full((3, -(-size // LANES) * LANES), 1e6, np.float32)
    sums, weighted = np.empty((4, moved.shape[1])), np.empty((rank, size))
    weights, change = np.zeros((3, rank)), np.empty((3, rank))
    shift, step, offsets = np.zeros((3, size)), np.empty((3, size)), np.empty((3, size))
    variance = 2 / 3  # A third of the mean squared distance between two normalised clouds.
    for _ in range(iterations):
        for axis in range(3):
            for m in range(size):
                moved[axis, m] = source[m, axis] + shift[axis, m]
        clutter = (2 * math.pi * variance) ** 1.5 * outliers / (1 - outliers) * size / len(target)
        error = _expect(moved, target, variance, clutter, sums)
        ridge, matched, heaviest, strong = stiffness * variance, 0.0, 0.0, 1
        for m in range(size):
            matched, heaviest = matched + sums[3, m], max(heaviest, sums[3, m])
            for axis in range(3):
                offsets[axis, m] = sums[axis, m]
        while strong < rank and strengths[strong] * heaviest > WEAK * ridge:
            strong += 1
        for k in range(strong):
            for m in range(size):
                weighted[k, m] = sums[3, m] * basis[k, m]
        # Solving for the change keeps the fixed point exact, whichever functions count as weak.
        np.dot(offsets, basis.T, change)
        for axis in range(3):
            for k in range(rank):
                change[axis, k] -= ridge * weights[axis, k]
        _solve(np.dot(weighted[:strong], basis[:strong].T), ridge, change)
        for axis in range(3):
            for k in range(rank):
                change[axis, k] /= 1.0 if k < strong else ridge + strengths[k] * matched / size
                weights[axis, k] += change[axis, k]
        np.dot(change, basis, step)
        for axis in range(3):
            for m in range(size):
                shift[axis, m] += step[axis, m]
                error += step[axis, m] * (step[axis, m] * sums[3, m] - 2 * sums[axis, m])
        variance = error / (3 * matched)
        if not variance > LEAST_VARIANCE:
            break
    return weights


@vector_kernel
def _half_power(x: np.float32) -> np.float32:
    """2 ** -x to single precision, in arithmetic that vectorises, as a call to `exp` does not."""
    x = min(x, np.float32(100))
    whole = np.rint(x)
    f = whole - x
    series = np.float32(1.5353362e-4) * f + np.float32(1.3398874e-3)
    series = (series * f + np.float32(9.6184374e-3)) * f + np.float32(5.5503325e-2)
    series = ((series * f + np.float32(0.24022648)) * f + np.float32(0.69314720)) * f + ONE
    power = np.int32(np.int32(np.float32(127) - whole) << 23).view(np.float32)
    # Nought rather than a tiny number, whose products would be slow subnormals.
    return series * power if x < np.float32(80) else ZERO


@vector_kernel
def _expect(
    moved: np.ndarray, target: np.ndarray, variance: float, clutter: float, sums: np.ndarray
) -> float:
    """Fill `sums` with each moved point's weighted offsets to the target points, and its weight.

    Returns the weighted sum of squared distances. Summing offsets rather than places avoids
    cancellation, so single precision serves within a block of target points.
    """
    size = moved.shape[1]
    x, y, z = moved[0], moved[1], moved[2]
    block, affinity = np.zeros((4, size), np.float32), np.empty(size, np.float32)
    sum_x, sum_y, sum_z, weight = block[0], block[1], block[2], block[3]
    rate, error = np.float32(1 / (2 * variance * math.log(2))), 0.0
    sums[:] = 0
    for n in range(len(target)):
        tx, ty, tz = np.float32(target[n, 0]), np.float32(target[n, 1]), np.float32(target[n, 2])
        nearest, total, squares = ZERO, ZERO, ZERO
        for _ in range(2):
            total, squares = ZERO, ZERO
            for m in range(size):
                square = (tx - x[m]) ** 2 + (ty - y[m]) ** 2 + (tz - z[m]) ** 2
                affinity[m] = _half_power(max(square - nearest, ZERO) * rate)
                total += affinity[m]
                squares += affinity[m] * square
            if total > 1e-15 or nearest > 0:
                break
            # Far from every moved point, all affinities vanish: measure from the nearest instead.
            nearest = np.float32(np.inf)
            for m in range(size):
                nearest = min(nearest, (tx - x[m]) ** 2 + (ty - y[m]) ** 2 + (tz - z[m]) ** 2)
        rival = clutter * math.exp(min(float(nearest) / (2 * variance), 600.0)) if clutter else 0.0
        share = np.float32(1 / (total + rival) if total > 0 else 0.0)
        error += float(share * squares)
        for m in range(size):
            p = affinity[m] * share
            sum_x[m] += p * (tx - x[m])
            sum_y[m] += p * (ty - y[m])
            sum_z[m] += p * (tz - z[m])
            weight[m] += p
        if n % 128 == 127 or n == len(target) - 1:
            for row in range(4):
                for m in range(size):
                    sums[row, m] += block[row, m]
                    block[row, m] = 0
    return error


@vector_kernel
def _solve(matrix: np.ndarray, ridge: float, right: np.ndarray) -> None:
    """Overwrite the start of each row of `right` with its solution for `matrix` plus a ridge."""
    size = len(matrix)
    for i in range(size):
        row = matrix[i]
        row[i] += ridge
        for j in range(i):
            factor, upper = matrix[j, i] * matrix[j, j], matrix[j]
            for k in range(np.uint64(i), np.uint64(size)):
                row[k] -= factor * upper[k]
            for axis in range(3):
                right[axis, i] -= factor * right[axis, j]
        row[i] = 1 / max(row[i], ridge)
    for i in range(size - 1, -1, -1):
        for axis in range(3):
            value = right[axis, i]
            for j in range(i + 1, size):
                value -= matrix[i, j] * right[axis, j]
            right[axis, i] = value * matrix[i, i]
