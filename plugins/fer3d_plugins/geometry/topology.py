"""How triangles join. Half-edge `3 * t + k` runs from corner k of triangle t to the next."""

import numpy as np

from fer3d_plugins.jit import kernel

#: What `twins` gives for a half-edge with no partner, and for one with several.
BORDER, BRANCH = -1, -2


def twins(triangles: np.ndarray) -> np.ndarray:
    """For each half-edge, the other one between the same two vertices, `BORDER` or `BRANCH`."""
    triangles = np.require(triangles, np.int32, ["C", "W", "E"])
    low, high = _edge_ends(triangles)
    count = int(triangles.max(initial=-1)) + 1
    return _pair(*group(low, count), high)


def group(keys: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """`order[starts[k]:starts[k + 1]]` are the places where `keys` is k, for k below `count`."""
    starts = np.zeros(count + 1, np.int32)
    np.cumsum(np.bincount(keys, minlength=count), out=starts[1:])
    return starts, _scatter(np.require(keys, np.int32, ["C", "W", "E"]), starts[:-1].copy())


def vertex_neighbours(triangles: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """`neighbours[starts[v]:starts[v + 1]]` share an edge with vertex v, one of `count`."""
    once = twins(triangles) < np.arange(triangles.size)
    tails, heads = triangles.ravel()[once], triangles[:, [1, 2, 0]].ravel()[once]
    starts, order = group(np.concatenate([tails, heads]), count)
    return starts, np.concatenate([heads, tails], dtype=np.int32)[order]


def pieces(triangles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each triangle's connected piece, and whether it winds against that piece's first triangle."""
    triangles = np.require(triangles, np.int32, ["C", "W", "E"])
    return _flood(triangles.ravel(), twins(triangles))


def border_loops(triangles: np.ndarray) -> list[list[int]]:
    """The vertices around each border, in the order that winds a patch over it like the mesh."""
    border = np.flatnonzero(twins(triangles) == BORDER)
    tails, heads = triangles.ravel()[border], triangles[border // 3, (border + 1) % 3]
    onward: dict[int, list[int]] = {}
    for tail, head in zip(tails.tolist(), heads.tolist(), strict=True):
        onward.setdefault(head, []).append(tail)
    loops = []
    for start in onward:
        path, place = [start], {start: 0}
        while onward.get(path[-1]):
            vertex = onward[path[-1]].pop()
            if vertex in place:  # Closing each loop at once parts holes that touch at a vertex.
                loops.append(path[place[vertex] :])
                for passed in loops[-1][1:]:
                    del place[passed]
                del path[place[vertex] + 1 :]
            else:
                place[vertex] = len(path)
                path.append(vertex)
    return loops


def without_unused(vertices: np.ndarray, triangles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The same surface, less the vertices that no triangle names."""
    used = np.bincount(triangles.ravel(), minlength=len(vertices)) > 0
    return vertices[used], (np.cumsum(used, dtype=np.int32) - 1)[triangles]


@kernel
def _edge_ends(triangles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    low, high = np.empty(triangles.size, np.int32), np.empty(triangles.size, np.int32)
    for t in range(len(triangles)):
        for k in range(3):
            a, b = triangles[t, k], triangles[t, (k + 1) % 3]
            low[3 * t + k], high[3 * t + k] = min(a, b), max(a, b)
    return low, high


@kernel
def _scatter(keys: np.ndarray, cursor: np.ndarray) -> np.ndarray:
    order = np.empty(len(keys), np.int32)
    for i in range(len(keys)):
        order[cursor[keys[i]]] = i
        cursor[keys[i]] += 1
    return order


@kernel
def _pair(starts: np.ndarray, order: np.ndarray, high: np.ndarray) -> np.ndarray:
    twin = np.empty(len(order), np.int32)
    met_from, first = np.zeros(len(starts), np.int32), np.empty(len(starts), np.int32)
    for low in range(len(starts) - 1):
        for i in range(starts[low], starts[low + 1]):
            edge = order[i]
            end = high[edge]
            if met_from[end] != low + 1:
                met_from[end], first[end], twin[edge] = low + 1, edge, BORDER
            elif twin[first[end]] == BORDER:
                twin[edge], twin[first[end]] = first[end], edge
            else:
                if twin[first[end]] >= 0:
                    twin[twin[first[end]]] = BRANCH
                twin[edge] = twin[first[end]] = BRANCH
    return twin


@kernel
def _flood(tails: np.ndarray, twin: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    count = len(tails) // 3
    piece, queue = np.empty(count, np.int32), np.empty(count, np.int32)
    reached, against = np.zeros(count, np.bool_), np.zeros(count, np.bool_)
    label = done = queued = 0
    for seed in range(count):
        if reached[seed]:
            continue
        reached[seed], queue[queued] = True, seed
        queued += 1
        while done < queued:
            t = queue[done]
            done += 1
            piece[t] = label
            for edge in range(3 * t, 3 * t + 3):
                other = twin[edge] // 3
                if other >= 0 and not reached[other]:
                    reached[other], queue[queued] = True, other
                    against[other] = against[t] != (tails[edge] == tails[twin[edge]])
                    queued += 1
        label += 1
    return piece, against
