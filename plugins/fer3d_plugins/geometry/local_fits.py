"""Smoothing and curvature, from the surface within a ball around each vertex.

Samples count by their area, fade toward the ball's edge, and are left out if they face the other
way. So results depend on the shape and the radius, and hardly on how the shape was meshed.
"""

import math

import numpy as np

from fer3d_plugins.geometry.normals import normals_and_areas
from fer3d_plugins.jit import kernel, vector_kernel

# A cell's key packs three coordinates of this many bits, z lowest.
_BITS = 20
# A cubic has ten terms. Where a ball holds fewer samples than this it grows, up to so many radii.
_ENOUGH, _MOST_GROWTH = 14, 4
# Cubics that are solved together.
_BLOCK = 48
# The cubic's terms as powers of u and v. Those that give the curvature come last.
_POWERS = np.array([[3, 2, 1, 0, 0, 1, 0, 2, 1, 0], [0, 1, 2, 3, 0, 0, 1, 0, 1, 2]])


def smooth(vertices: np.ndarray, triangles: np.ndarray, radius: float) -> np.ndarray:
    """The vertices, each moved along its normal to the mean height of the surface around it."""
    normals, areas = normals_and_areas(vertices, triangles)
    return vertices + _fit(vertices, normals, areas, radius, cubic=False)


def principal_curvatures(vertices: np.ndarray, triangles: np.ndarray, radius: float) -> np.ndarray:
    """(n, 2): k1 >= k2 of a cubic fitted within `radius`, or zeros where there is no surface.

    They are positive where the surface bulges toward the side on which triangles wind
    anticlockwise: a sphere wound outward has 1 / its radius.
    """
    normals, areas = normals_and_areas(vertices, triangles)
    return _fit(vertices, normals, areas, radius, cubic=True)[:, :2] / radius


def _fit(
    vertices: np.ndarray, normals: np.ndarray, areas: np.ndarray, radius: float, cubic: bool
) -> np.ndarray:
    result = np.zeros((len(vertices), 3))
    used = np.flatnonzero(areas > 0)
    if len(used):
        keys = _cell_keys(vertices.take(used, axis=0) / radius)
        order = np.argsort(keys, kind="stable")
        keys, used = keys[order], used[order]
        targets = np.column_stack([vertices / radius, normals, areas]).take(used, axis=0)
        sample_keys, samples = _thinned(keys, targets, radius)
        result[used] = _fit_all(keys, targets, sample_keys, samples, cubic)
    return result if cubic else result * radius


def _cell_keys(points: np.ndarray) -> np.ndarray:
    middle = 1 << (_BITS - 1)
    cells = np.clip(np.floor(points) + middle, _MOST_GROWTH, 2 * middle - 1 - _MOST_GROWTH)
    x, y, z = cells.astype(np.int64).T
    return (x << 2 * _BITS) + (y << _BITS) + z


def _thinned(keys: np.ndarray, samples: np.ndarray, radius: float) -> tuple[np.ndarray, np.ndarray]:
    """Merge samples within a quarter of the radius, so that a dense mesh costs no more a vertex."""
    if 4 * np.count_nonzero(samples[:, 6] < (radius / 6) ** 2) < len(samples):
        return keys, samples
    quarters = (np.floor(4 * samples[:, :3]) % 4).astype(np.int64) @ np.array([16, 4, 1])
    cells = np.cumsum(np.diff(keys, prepend=keys[0]) > 0)
    _, first, cluster = np.unique(64 * cells + quarters, return_index=True, return_inverse=True)
    areas = np.bincount(cluster, samples[:, 6])
    means = [np.bincount(cluster, samples[:, k] * samples[:, 6]) / areas for k in range(6)]
    return keys[first], np.column_stack([*means, areas])


@kernel
def _gather(
    keys: np.ndarray,
    samples: np.ndarray,
    cursors: np.ndarray,
    cell: int,
    reach: int,
    into: np.ndarray,
) -> int:
    """Copy the samples within `reach` cells of `cell` to the columns of `into`, and count them.

    Cells come in rising order, so each neighbouring column's cursor only ever moves on.
    """
    count = 0
    for x in range(-reach, reach + 1):
        for y in range(-reach, reach + 1):
            middle, i = cell + (x << 2 * _BITS) + (y << _BITS), cursors[x, y]
            while i < len(keys) and keys[i] < middle - _MOST_GROWTH:
                i += 1
            cursors[x, y] = i
            while i < len(keys) and keys[i] < middle - reach:
                i += 1
            while i < len(keys) and keys[i] <= middle + reach:
                for k in range(7):
                    into[k, count] = samples[i, k]
                i += 1
                count += 1
    return count


@vector_kernel
def _select(
    near: np.ndarray, count: int, target: np.ndarray, radius: float, ball: np.ndarray
) -> int:
    """Fill `ball` with the offsets, in radii, and weights of the samples in it, and count them.

    Its column -1 gets their mean normal.
    """
    x, y, z, nx, ny, nz = target[0], target[1], target[2], target[3], target[4], target[5]
    shrink, weights = 1 / radius, ball[4]
    mx, my, mz = 0.0, 0.0, 1e-30
    for i in range(count):
        squared = (near[0, i] - x) ** 2 + (near[1, i] - y) ** 2 + (near[2, i] - z) ** 2
        facing = near[3, i] * nx + near[4, i] * ny + near[5, i] * nz
        fade = 1 - squared * shrink * shrink
        weight = near[6, i] * fade * fade if (fade > 0) & (facing > 0) else 0.0
        weights[i] = weight
        mx, my, mz = mx + weight * near[3, i], my + weight * near[4, i], mz + weight * near[5, i]
    size = 0
    for i in range(count):  # No branch: it would be mispredicted too often.
        ball[3, size] = i
        size += weights[i] > 0
    for j in range(size):
        i = int(ball[3, j])
        ball[0, j], ball[1, j] = (near[0, i] - x) * shrink, (near[1, i] - y) * shrink
        ball[2, j], ball[3, j] = (near[2, i] - z) * shrink, weights[i]
    length = math.sqrt(mx * mx + my * my + mz * mz)
    ball[0, -1], ball[1, -1], ball[2, -1] = mx / length, my / length, mz / length
    return size


@vector_kernel
def _moments(ball: np.ndarray, size: int, m: np.ndarray) -> None:
    """What the cubic's normal equations are made of, in the frame of the mean normal."""
    nx, ny, nz = ball[0, -1], ball[1, -1], ball[2, -1]
    # Tangents with no special case for any normal (Duff et al., 2017).
    sign = math.copysign(1.0, nz)
    a = -1 / (sign + nz)
    ux, uy, uz = 1 + sign * nx * nx * a, sign * nx * ny * a, -sign * nx
    vx, vy, vz = nx * ny * a, sign + ny * ny * a, -ny
    # Sums of weight * u^i * v^j as m_ij, and of the same times the height as h_ij.
    m00 = m01 = m02 = m03 = m04 = m05 = m06 = m10 = m11 = m12 = m13 = m14 = m15 = m20 = 0.0
    m21 = m22 = m23 = m24 = m30 = m31 = m32 = m33 = m40 = m41 = m42 = m50 = m51 = m60 = 0.0
    h00 = h01 = h02 = h03 = h10 = h11 = h12 = h20 = h21 = h30 = 0.0
    for i in range(size):
        x, y, z, w0 = ball[0, i], ball[1, i], ball[2, i], ball[3, i]
        u, v, h = x * ux + y * uy + z * uz, x * vx + y * vy + z * vz, x * nx + y * ny + z * nz
        v2, v3 = v * v, v * v * v
        v4, hv, hv2 = v2 * v2, h * v, h * v2
        w1 = w0 * u
        w2 = w1 * u
        w3 = w2 * u
        w4 = w3 * u
        w5 = w4 * u
        m00, m01, m02, m03 = m00 + w0, m01 + w0 * v, m02 + w0 * v2, m03 + w0 * v3
        m04, m05, m06 = m04 + w0 * v4, m05 + w0 * v4 * v, m06 + w0 * v4 * v2
        m10, m11, m12, m13 = m10 + w1, m11 + w1 * v, m12 + w1 * v2, m13 + w1 * v3
        m14, m15 = m14 + w1 * v4, m15 + w1 * v4 * v
        m20, m21, m22, m23 = m20 + w2, m21 + w2 * v, m22 + w2 * v2, m23 + w2 * v3
        m24, m30, m31, m32 = m24 + w2 * v4, m30 + w3, m31 + w3 * v, m32 + w3 * v2
        m33, m40, m41, m42 = m33 + w3 * v3, m40 + w4, m41 + w4 * v, m42 + w4 * v2
        m50, m51, m60 = m50 + w5, m51 + w5 * v, m60 + w5 * u
        h00, h01, h02, h03 = h00 + w0 * h, h01 + w0 * hv, h02 + w0 * hv2, h03 + w0 * hv2 * v
        h10, h11, h12 = h10 + w1 * h, h11 + w1 * hv, h12 + w1 * hv2
        h20, h21, h30 = h20 + w2 * h, h21 + w2 * hv, h30 + w3 * h
    # m_ij stands at 7 i + j, and the right-hand side follows in the order of `_POWERS`.
    m[0], m[1], m[2], m[3], m[4], m[5], m[6] = m00, m01, m02, m03, m04, m05, m06
    m[7], m[8], m[9], m[10], m[11], m[12] = m10, m11, m12, m13, m14, m15
    m[14], m[15], m[16], m[17], m[18] = m20, m21, m22, m23, m24
    m[21], m[22], m[23], m[24], m[28], m[29], m[30] = m30, m31, m32, m33, m40, m41, m42
    m[35], m[36], m[42] = m50, m51, m60
    m[43], m[44], m[45], m[46], m[47] = h30, h21, h12, h03, h00
    m[48], m[49], m[50], m[51], m[52] = h10, h01, h20, h11, h02


@vector_kernel
def _solve(moments: np.ndarray, radii: np.ndarray, system: np.ndarray, result: np.ndarray) -> None:
    """The curvatures of a block of cubics. The innermost loops run over the block, as vectors."""
    count = len(result)
    for i in range(10):
        for j in range(i + 1):
            place = 7 * (_POWERS[0, i] + _POWERS[0, j]) + _POWERS[1, i] + _POWERS[1, j]
            for n in range(count):
                system[i, j, n] = moments[n, place]
        for n in range(count):
            system[10, i, n] = moments[n, 43 + i]
            # A term that the samples leave open stays near zero, the cubic ones most of all.
            system[i, i, n] += (1e-5 if i < 4 else 1e-7) * moments[n, 0] + 1e-30
    factor = np.empty(count)
    for i in range(10):
        for j in range(i + 1, 11):
            for n in range(count):
                factor[n] = system[j, i, n] / system[i, i, n]
            for k in range(i + 1, min(j + 1, 10)):
                row, pivot = system[j, k], system[k, i]
                for n in range(count):
                    row[n] -= factor[n] * pivot[n]
    terms = system[10]
    for i in range(9, 4, -1):
        for j in range(i + 1, 10):
            for n in range(count):
                terms[i, n] -= system[j, i, n] * terms[j, n]
        for n in range(count):
            terms[i, n] /= system[i, i, n]
    for n in range(count):
        p, q, r, s, t = terms[5, n], terms[6, n], 2 * terms[7, n], terms[8, n], 2 * terms[9, n]
        metric = 1 + p * p + q * q
        mean = (2 * p * q * s - (1 + q * q) * r - (1 + p * p) * t) / (
            2 * metric * math.sqrt(metric)
        )
        spread = math.sqrt(max(mean * mean - (r * t - s * s) / (metric * metric), 0.0))
        result[n, 0], result[n, 1] = (mean + spread) / radii[n], (mean - spread) / radii[n]


@kernel
def _fit_all(
    keys: np.ndarray, targets: np.ndarray, sample_keys: np.ndarray, samples: np.ndarray, cubic: bool
) -> np.ndarray:
    """Each target's k1 and k2 if `cubic`, else its smoothing move. The unit is the radius."""
    result = np.zeros((len(targets), 3))
    near, wider = np.empty((7, len(samples))), np.empty((7, len(samples)))
    ball, cursors = (
        np.empty((5, len(samples) + 2)),
        np.zeros((2 * _MOST_GROWTH + 1, 2 * _MOST_GROWTH + 1), np.int64),
    )
    moments, radii, system = np.empty((_BLOCK, 53)), np.empty(_BLOCK), np.empty((11, 10, _BLOCK))
    one = len(keys) // len(keys)  # A literal would make numba compile `_gather` twice.
    count = wider_count = reach = 0
    for i in range(len(targets)):
        if i == 0 or keys[i] != keys[i - 1]:
            count, reach = _gather(sample_keys, samples, cursors, keys[i], one, near), 1
        radius = 1.0
        size = _select(near, count, targets[i], radius, ball)
        if not cubic:
            height, total = 0.0, 1e-30
            for j in range(size):
                total += ball[3, j]
                for k in range(3):
                    height += ball[3, j] * ball[k, j] * ball[k, -1]
            for k in range(3):
                result[i, k] = height / total * ball[k, -1]
            continue
        while size < _ENOUGH and radius < _MOST_GROWTH:
            radius = min(radius * max(1.1, math.sqrt(_ENOUGH / (size + 1))), _MOST_GROWTH)
            if reach < radius:
                reach = math.ceil(radius)
                wider_count = _gather(sample_keys, samples, cursors, keys[i], reach, wider)
            size = _select(wider, wider_count, targets[i], radius, ball)
        slot = i % _BLOCK
        _moments(ball, size, moments[slot])
        radii[slot] = radius
        if slot == _BLOCK - 1 or i == len(targets) - 1:
            _solve(moments, radii, system, result[i - slot : i + 1])
    return result
