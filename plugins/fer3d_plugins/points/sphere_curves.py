"""Evenly spaced points on the curves where spheres cut a mesh.

A sphere cuts a triangle in arcs of a circle, which are kept as such: every point lies on both.
Arcs are joined by where they end and never by index, so vertex order, winding and texture seams
have no effect.
"""

import math

import numpy as np

from fer3d_plugins.jit import kernel

# An arc's columns. It turns anticlockwise about NORMAL, around FOOT, from START to END. Places are
# relative to the sphere's centre.
START, END, FOOT, NORMAL, ANGLE, LENGTH, COLUMNS = 0, 3, 6, 9, 12, 13, 14
TINY = 1e-9

Triple = tuple[float, float, float]


def sample_curves(
    vertices: np.ndarray,
    triangles: np.ndarray,
    centres: np.ndarray,
    radii: np.ndarray,
    counts: np.ndarray,
) -> np.ndarray:
    """`counts[i, j]` points at `radii[j]` from `centres[i]`, in that order, as rows.

    A curve starts straight above its centre (+y) and runs anticlockwise seen from +z. Where it is
    broken, the points are spread over the arcs that exist. A sphere that misses the mesh gives NaN.
    """
    points = np.full((counts.sum(), 3), np.nan)
    _sample_all(
        np.require(vertices, np.float64, ["C", "W", "E"]),
        np.require(triangles, np.int32, ["C", "W", "E"]),
        np.require(centres, np.float64, ["C", "W", "E"]),
        np.require(radii, np.float64, ["C", "W", "E"]),
        np.require(counts, np.int64, ["C", "W", "E"]),
        points,
    )
    return points


@kernel
def _at(rows: np.ndarray, row: int, column: int) -> Triple:
    return rows[row, column], rows[row, column + 1], rows[row, column + 2]


@kernel
def _put(rows: np.ndarray, row: int, column: int, a: Triple) -> None:
    rows[row, column], rows[row, column + 1], rows[row, column + 2] = a


@kernel
def _add(a: Triple, factor: float, b: Triple) -> Triple:
    return a[0] + factor * b[0], a[1] + factor * b[1], a[2] + factor * b[2]


@kernel
def _dot(a: Triple, b: Triple) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@kernel
def _cross(a: Triple, b: Triple) -> Triple:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@kernel
def _sample_all(
    vertices: np.ndarray,
    triangles: np.ndarray,
    centres: np.ndarray,
    radii: np.ndarray,
    counts: np.ndarray,
    points: np.ndarray,
) -> None:
    size = len(triangles)
    x, y, z, reach = np.empty(size), np.empty(size), np.empty(size), np.empty(size)
    for t in range(size):
        a = _at(vertices, triangles[t, 0], 0)
        ab = _add(_at(vertices, triangles[t, 1], 0), -1.0, a)
        ac = _add(_at(vertices, triangles[t, 2], 0), -1.0, a)
        inward = _add(_add((0.0, 0.0, 0.0), 1 / 3, ab), 1 / 3, ac)
        x[t], y[t], z[t] = _add(a, 1.0, inward)
        ab, ac = _add(ab, -1.0, inward), _add(ac, -1.0, inward)
        reach[t] = math.sqrt(max(_dot(inward, inward), _dot(ab, ab), _dot(ac, ac))) + TINY
    distance, near = np.empty(size), np.empty(size, np.int64)
    crossings, done, widest = np.empty((6, 3)), 0, radii.max()
    for i in range(len(centres)):
        centre = _at(centres, i, 0)
        for t in range(size):
            distance[t] = (
                (x[t] - centre[0]) ** 2 + (y[t] - centre[1]) ** 2 + (z[t] - centre[2]) ** 2
            )
        nearby = 0
        for t in range(size):
            if distance[t] <= (widest + reach[t]) ** 2:
                distance[t], near[nearby] = math.sqrt(distance[t]), t
                nearby += 1
        arcs = np.empty((3 * nearby, COLUMNS))
        for j in range(len(radii)):
            found = 0
            for t in near[: nearby if counts[i, j] else 0]:
                if abs(distance[t] - radii[j]) <= reach[t]:
                    a = _add(_at(vertices, triangles[t, 0], 0), -1.0, centre)
                    b = _add(_at(vertices, triangles[t, 1], 0), -1.0, centre)
                    c = _add(_at(vertices, triangles[t, 2], 0), -1.0, centre)
                    found = _cut_triangle(a, b, c, radii[j], crossings, arcs, found)
            if found:
                curve = points[done : done + counts[i, j]]
                _spread(arcs, _route(arcs[:found]), centre, curve)
            done += counts[i, j]


@kernel
def _cut_edge(p: Triple, q: Triple, radius: float, crossings: np.ndarray, count: int) -> int:
    """Append the places where the sphere cuts the edge, in order from `p`."""
    p_inside, q_inside = _dot(p, p) < radius**2, _dot(q, q) < radius**2
    if p_inside and q_inside:
        return count
    # Both triangles of an edge must compute the same bits, so work from its lesser end.
    low, high, sense = (p, q, 1.0) if p < q else (q, p, -1.0)
    edge = _add(high, -1.0, low)
    inverse = 1 / _dot(edge, edge)
    closest = -_dot(low, edge) * inverse
    spread = closest**2 - (_dot(low, low) - radius**2) * inverse
    if not (p_inside or q_inside or (spread > 0 and 0 < closest < 1)):
        return count
    half = sense * math.sqrt(max(spread, 0.0))
    if not p_inside:
        _put(crossings, count, 0, _add(low, closest - half, edge))
        count += 1
    if not q_inside:
        _put(crossings, count, 0, _add(low, closest + half, edge))
        count += 1
    return count


@kernel
def _contains(a: Triple, b: Triple, c: Triple, normal: Triple, point: Triple) -> bool:
    a, b, c = _add(a, -1.0, point), _add(b, -1.0, point), _add(c, -1.0, point)
    sides = _dot(normal, _cross(a, b)), _dot(normal, _cross(b, c)), _dot(normal, _cross(c, a))
    return min(sides) >= 0


@kernel
def _cut_triangle(
    a: Triple,
    b: Triple,
    c: Triple,
    radius: float,
    crossings: np.ndarray,
    arcs: np.ndarray,
    found: int,
) -> int:
    """Append the triangle's arcs, three at most."""
    a_inside = _dot(a, a) < radius**2
    count = _cut_edge(a, b, radius, crossings, 0)
    for p, q in ((b, c), (c, a)):
        count = _cut_edge(p, q, radius, crossings, count)
    if a_inside and not count:
        return found
    normal = _cross(_add(b, -1.0, a), _add(c, -1.0, a))
    area = math.sqrt(_dot(normal, normal))
    if area < TINY:
        return found
    normal = _add((0.0, 0.0, 0.0), 1 / area, normal)
    foot = _add((0.0, 0.0, 0.0), _dot(a, normal), normal)
    if _dot(foot, foot) >= radius**2:
        return found
    circle = math.sqrt(radius**2 - _dot(foot, foot))
    if not count:  # The whole circle may lie inside the triangle.
        if not _contains(a, b, c, normal, foot):
            return found
        outward = _add(a if a < b and a < c else b if b < c else c, -1.0, foot)
        for k in range(2):
            _put(crossings, k, 0, _add(foot, circle / math.sqrt(_dot(outward, outward)), outward))
        count = 2
    # An arc runs from where the triangle's rim leaves the sphere to where it next enters.
    for k in range(0 if a_inside else 1, count, 2):
        start, end = _at(crossings, k, 0), _at(crossings, k + 1 if k + 1 < count else 0, 0)
        u, v = _add(start, -1.0, foot), _add(end, -1.0, foot)
        angle = math.atan2(_dot(normal, _cross(u, v)), _dot(u, v))
        if abs(angle) < TINY:
            angle = 2 * math.pi if _contains(a, b, c, normal, _add(foot, -1.0, u)) else 0.0
        elif angle < 0:
            angle += 2 * math.pi
        if angle > 0:
            for column, value in ((START, start), (END, end), (FOOT, foot), (NORMAL, normal)):
                _put(arcs, found, column, value)
            arcs[found, ANGLE], arcs[found, LENGTH] = angle, angle * circle
            found += 1
    return found


@kernel
def _end(arcs: np.ndarray, end: int) -> Triple:
    """Arc k's start is end 2k, and its end 2k + 1."""
    return _at(arcs, end >> 1, 3 * (end & 1))


@kernel
def _partners(arcs: np.ndarray) -> np.ndarray:
    """For each end, the one other end in the same place, or -1 at a border or a junction."""
    ends, slots = 2 * len(arcs), 64
    while slots < 2 * ends:
        slots *= 2
    # A hash table of places: the first end there, how many there are, and the sum of their numbers.
    table, partners = np.zeros((slots, 3), np.int64), np.empty(ends, np.int64)
    for end in range(ends):
        place = _end(arcs, end)
        slot = int(_dot(place, (1.1e7, 1.7e7, 2.3e7))) & (slots - 1)
        while table[slot, 1] and _end(arcs, table[slot, 0]) != place:
            slot = (slot + 1) & (slots - 1)
        table[slot, 0] = end
        table[slot, 1] += 1
        table[slot, 2] += end
        partners[end] = slot
    for end in range(ends):
        slot = partners[end]
        partners[end] = table[slot, 2] - end if table[slot, 1] == 2 else -1
    return partners


@kernel
def _route(arcs: np.ndarray) -> np.ndarray:
    """Each arc, as the end to enter it by: unbroken pieces, anticlockwise from +y."""
    size, partners = len(arcs), _partners(arcs)
    walked, seen = np.empty(size, np.int64), np.zeros(size, np.int64)
    # For each piece: where it begins in `walked`, its length, its first step and its sense.
    pieces, bearings = np.empty((size, 4), np.int64), np.empty(size)
    count, step = 0, 0
    for closed in range(2):
        for origin in range(2 * size):
            if seen[origin >> 1] or (partners[origin] >= 0 and not closed):
                continue
            begin, end, swept = step, origin, 0.0
            while end >= 0 and not seen[end >> 1]:
                arc = end >> 1
                seen[arc], walked[step] = 1, end
                chord = _add(_at(arcs, arc, END), -1.0, _at(arcs, arc, START))
                turn = arcs[arc, LENGTH] ** 2 / arcs[arc, ANGLE] * arcs[arc, NORMAL + 2]
                swept += (1 - 2 * (end & 1)) * (_cross(_at(arcs, arc, FOOT), chord)[2] + turn)
                end = partners[end ^ 1]
                step += 1
            flip = int(swept < 0)
            first = step - 1 if flip else begin
            if closed:
                for k in range(begin, step):
                    if _end(arcs, walked[k] ^ flip) > _end(arcs, walked[first] ^ flip):
                        first = k
            place = _end(arcs, walked[first] ^ flip)
            bearings[count] = math.atan2(-place[0], place[1]) % (2 * math.pi)
            pieces[count, 0], pieces[count, 1] = begin, step - begin
            pieces[count, 2], pieces[count, 3] = first - begin, flip
            count += 1
    route, step = np.empty(size, np.int64), 0
    for _ in range(count):
        piece = 0
        for k in range(count):
            if bearings[k] < bearings[piece]:
                piece = k
        bearings[piece] = np.inf
        begin, length = pieces[piece, 0], pieces[piece, 1]
        first, flip = pieces[piece, 2], pieces[piece, 3]
        for k in range(length):
            route[step] = walked[begin + (first + (length - k if flip else k)) % length] ^ flip
            step += 1
    return route


@kernel
def _axes(arcs: np.ndarray, end: int) -> tuple[Triple, Triple]:
    """u and v such that the arc, entered by `end`, is foot + u cos t + v sin t."""
    u = _add(_end(arcs, end), -1.0, _at(arcs, end >> 1, FOOT))
    normal = _at(arcs, end >> 1, NORMAL)
    return u, _cross(u, normal) if end & 1 else _cross(normal, u)


@kernel
def _spread(arcs: np.ndarray, route: np.ndarray, centre: Triple, points: np.ndarray) -> None:
    """Fill `points` at equal steps along the route, from its highest place above the centre."""
    total, offset, highest = 0.0, 0.0, 0.0
    for end in route:
        arc = end >> 1
        angle, length = arcs[arc, ANGLE], arcs[arc, LENGTH]
        if abs(arcs[arc, START]) <= length + TINY:
            u, v = _axes(arcs, end)
            cosine = -arcs[arc, FOOT] / math.hypot(u[0], v[0])
            for sign in range(-1, 2 if abs(cosine) <= 1 else -1, 2):
                t = math.atan2(v[0], u[0]) + sign * math.acos(cosine)
                t = (t + TINY) % (2 * math.pi) - TINY
                height = arcs[arc, FOOT + 1] + u[1] * math.cos(t) + v[1] * math.sin(t)
                if t <= angle + TINY and height > highest:
                    highest, offset = height, total + max(t, 0.0) / angle * length
        total += length
    step, behind = 0, 0.0
    for k in range(len(points)):
        along = offset + k * total / len(points)
        while along > behind + arcs[route[step] >> 1, LENGTH]:
            behind += arcs[route[step] >> 1, LENGTH]
            step = (step + 1) % len(route)
        arc = route[step] >> 1
        t = (along - behind) / arcs[arc, LENGTH] * arcs[arc, ANGLE]
        u, v = _axes(arcs, route[step])
        foot = _add(centre, 1.0, _at(arcs, arc, FOOT))
        _put(points, k, 0, _add(_add(foot, math.cos(t), u), math.sin(t), v))
