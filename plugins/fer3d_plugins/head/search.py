"""Guesses at where a face is in a mesh of unknown pose and unit.

At each of several sizes, the most protruding points are taken for a nose tip. The surface around
each is registered to the head model from several turns about the nose. The best matches survive.
"""

import math
from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from fer3d_plugins.geometry.normals import vertex_normals
from fer3d_plugins.geometry.raster import Window, rasterize
from fer3d_plugins.geometry.similarity import Similarity, fit_similarity
from fer3d_plugins.head.model import load_head
from fer3d_plugins.jit import kernel, vector_kernel

#: The mesh's whole area in square millimetres, from a tight crop of a face to a whole body. A
#: later tier costs more, and is searched only if the earlier ones gave no face.
AREAS = ((20e3, 32e3, 50e3, 80e3), (125e3, 200e3, 320e3), (500e3, 800e3), (1250e3, 1900e3))
#: How many guesses each tier gets on a first pass, and on a second.
GUESSES = (2, 6)
#: The faces to match, by `Head.prominence`: a flat profile and a sharp one.
PROFILES = (-0.3, 2.5)
#: The surface is sampled once in this many square millimetres, then averaged in cubic cells.
SAMPLE_AREA = 10.0
CELL_MM = 8.0
NOSE_RADIUS_MM = 22.0
TURNS = 8
#: For each round: hypotheses kept, cells around the nose, steps, and the tolerance in millimetres.
ROUNDS = ((None, 120, 2, 7.0), (200, 260, 3, 5.0), (40, 420, 6, 3.5))
#: Restrains each step's turn, shift and change of size.
DAMPING = np.diag([4e4, 4e4, 1e4, 30, 30, 30, 1e5])
TEMPLATE_PIXEL_MM = 1.6
TEMPLATE = Window.square(0, 0, 100 * TEMPLATE_PIXEL_MM, 100)
#: Poses that put these places within 10 mm of each other count as one.
PROBES = np.array([[0.0, 0, 0], [45, 35, -35], [-45, 35, -35]])


def guess_poses(vertices: np.ndarray, triangles: np.ndarray) -> Iterator[Similarity]:
    """Distinct moves that may bring a face into the aligned frame, cheap and likely ones first."""
    running = _running_area(vertices, triangles)
    if not (len(running) and 0 < running[-1] < math.inf):
        return
    own = _own_frame(_sample(vertices, triangles, running, 5000)[0], running[-1])

    @cache
    def poses(areas: tuple[float, ...]) -> np.ndarray:
        samples, normals = _sample(vertices, triangles, running, int(max(areas) / SAMPLE_AREA))
        return _register(own(samples), normals @ own.rotation.T, areas)

    tried: list[Similarity] = []
    for allowed in GUESSES:
        for tier in AREAS:
            limit = len(tried) + allowed
            for pose in poses(tier):
                probes = own.inverse()((PROBES - pose[:, 3]) @ np.linalg.inv(pose[:, :3]).T)
                if len(tried) < limit and all(
                    np.abs(old(probes) - PROBES).max() > 12 for old in tried
                ):
                    tried.append(fit_similarity(probes, PROBES))
                    yield tried[-1]


def _register(samples: np.ndarray, normals: np.ndarray, areas: Sequence[float]) -> np.ndarray:
    """The best poses (n, 3, 4) for samples of unit area, supposing each of `areas` in turn."""
    surface, patches, starts, sizes = np.empty((0, 7)), [], [], []
    for area in areas:
        count = int(area / SAMPLE_AREA)
        cells = _cells(samples[:count] * area**0.5, normals[:count], area / count)
        near, turns = _noses(cells)
        patches.append(near + len(surface))
        surface = np.concatenate([surface, cells])
        starts.append(np.concatenate([turns, -turns @ cells[near[:, 0], None, :3, None]], axis=3))
        sizes += [area**0.5] * len(near)
    patch = np.concatenate(patches)
    nose, turn, profile = np.indices((len(patch), TURNS, len(PROFILES))).reshape(3, -1)
    poses, scores = np.concatenate(starts)[nose, turn], np.zeros(len(nose))
    for kept, reach, steps, tolerance in ROUNDS:
        best = np.argsort(-scores, kind="stable")[:kept]
        poses, nose, profile = poses[best], nose[best], profile[best]
        for _ in range(steps):
            systems, scores = _match(
                surface, patch[nose, :reach], poses, _templates(), profile, tolerance
            )
            poses = _stepped(poses, systems)
    poses[:, :, :3] *= np.array(sizes)[nose, None, None]
    return poses[np.argsort(-scores, kind="stable")]


def _stepped(poses: np.ndarray, systems: np.ndarray) -> np.ndarray:
    change = -np.linalg.solve(systems[:, :7, :7] + DAMPING, systems[:, :7, 7:])[..., 0]
    poses = (
        Rotation.from_rotvec(change[:, :3]).as_matrix() * np.exp(change[:, 6, None, None]) @ poses
    )
    poses[:, :, 3] += change[:, 3:6]
    return poses


def _sample(
    vertices: np.ndarray, triangles: np.ndarray, running: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Points, any prefix of which is spread evenly by area, and their normals."""
    pick, u, v = np.outer([(5**0.5 - 1) / 2, 2**0.5, 3**0.5], np.arange(1, count + 1)) % 1
    a, b, c = vertices[triangles[np.searchsorted(running, pick * running[-1])].T]
    u, v = np.where(u + v > 1, [1 - u, 1 - v], [u, v])[..., None]
    normals = np.cross(b - a, c - a)
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    return a + u * (b - a) + v * (c - a), normals


def _own_frame(samples: np.ndarray, area: float) -> Similarity:
    """To principal axes and unit area, so that nothing later depends on the file's frame."""
    centre = samples.mean(axis=0)
    centred = samples - centre
    axes = np.linalg.eigh(centred.T @ centred)[1].T
    along = centred @ axes.T
    axes[(along * along * along).sum(axis=0) < 0] *= -1
    axes[0] = np.cross(axes[1], axes[2])
    return Similarity(axes, -axes @ centre / area**0.5, area**-0.5)


def _cells(points: np.ndarray, normals: np.ndarray, area: float) -> np.ndarray:
    """A row for each occupied cube of a grid: mean place, normal (of either sign) and area."""
    keys = np.floor(points / CELL_MM) @ [1.0, 2.0**17, 2.0**34]
    _, first, cell, counts = np.unique(keys, True, True, True)
    facing = np.where(np.einsum("ij,ij->i", normals, normals[first[cell]]) < 0, -1.0, 1.0)
    sums = np.array([np.bincount(cell, row) for row in (*points.T, *normals.T * facing)])
    directions = sums[3:] / np.linalg.norm(sums[3:], axis=0)
    return np.column_stack([*sums[:3] / counts, *directions, counts * area])


def _noses(cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For the most protruding cells: their nearest cells, and `TURNS` rotations that face them."""
    points, areas = cells[:, :3], cells[:, 6]
    tree = KDTree(points)
    tips = _protruding(cells, tree.query_pairs(NOSE_RADIUS_MM, output_type="ndarray"))
    tips = tips[: 5 + int(areas.sum() / 9000)]
    near = tree.query(points[tips], ROUNDS[-1][1])[1]
    # A small mesh's patches are filled up with its first cell, which ends them.
    near = np.where(near < len(cells), near, near[:, :1])
    inner = near[:, :160]
    offsets = points[inner] - points[tips, None]
    behind = np.einsum("ij,ijk->ik", areas[inner], offsets) / areas[inner].sum(axis=1)[:, None]
    offsets -= behind[:, None]
    axes = np.linalg.eigh((offsets * areas[inner, None]).swapaxes(1, 2) @ offsets)[1]
    forward = axes[..., 0] * np.where((axes[..., 0] * behind).sum(axis=1) > 0, -1, 1)[:, None]
    frames = np.stack([np.cross(axes[..., 1], forward), axes[..., 1], forward], axis=1)
    rolls = Rotation.from_rotvec(np.outer(np.arange(TURNS), [0, 0, 2 * np.pi / TURNS]))
    return near, rolls.as_matrix() @ frames[:, None]


@cache
def _templates() -> np.ndarray:
    """For each profile and pixel: depth, normal, and how much a match there counts."""
    head, templates = load_head(), []
    x, y = TEMPLATE.centres()
    # Any rounded thing matches the cheeks, and the jaw may be open.
    worth = 0.3 + np.exp(-((x / 26) ** 2) - ((y - 15) / 35) ** 2)
    worth *= np.hypot(x / 58, (y - 15) / 62) < 1
    for profile in PROFILES:
        cage = head.cage(profile * head.prominence(), np.zeros(len(head.action_names)))
        vertices = head.to_surface @ cage - (head.to_landmarks @ cage)[-1]
        raster = rasterize(vertices, head.triangles, TEMPLATE)
        normals = raster.interpolate(vertex_normals(vertices, head.triangles), 0)
        normals = gaussian_filter(normals, 2.5 / TEMPLATE_PIXEL_MM, axes=(0, 1))
        normals /= np.linalg.norm(normals, axis=2, keepdims=True) + 1e-9
        templates.append(
            np.dstack([np.nan_to_num(raster.depth), normals, worth * (raster.triangle >= 0)])
        )
    return np.array(templates)


@kernel
def _running_area(vertices: np.ndarray, triangles: np.ndarray) -> np.ndarray:
    running, total = np.empty(len(triangles)), 0.0
    for t in range(len(triangles)):
        a, b, c = vertices[triangles[t, 0]], vertices[triangles[t, 1]], vertices[triangles[t, 2]]
        ux, uy, uz = b[0] - a[0], b[1] - a[1], b[2] - a[2]
        vx, vy, vz = c[0] - a[0], c[1] - a[1], c[2] - a[2]
        x, y, z = uy * vz - uz * vy, uz * vx - ux * vz, ux * vy - uy * vx
        total += math.sqrt(x * x + y * y + z * z) / 2
        running[t] = total
    return running


def _protruding(cells: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """The cells that stand further out than any close neighbour, the furthest first."""
    heights, beaten = _heights(cells, pairs)
    order = np.argsort(-heights, kind="stable")
    return order[~beaten[order]]


@kernel
def _heights(cells: np.ndarray, pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How far each cell is above its neighbours' centre, and whether a close one is higher."""
    heights, areas = np.zeros(len(cells)), np.full(len(cells), 100.0)
    for k in range(len(pairs)):
        for side in range(2):
            i, j = pairs[k, side], pairs[k, 1 - side]
            areas[i] += cells[j, 6]
            for axis in range(3):
                heights[i] += cells[j, 6] * (cells[i, axis] - cells[j, axis]) * cells[i, 3 + axis]
    for i in range(len(cells)):
        heights[i] = abs(heights[i]) / areas[i]
    beaten = np.zeros(len(cells), np.bool_)
    for k in range(len(pairs)):
        i, j = pairs[k, 0], pairs[k, 1]
        apart = 0.0
        for axis in range(3):
            apart += (cells[i, axis] - cells[j, axis]) ** 2
        if apart < (2 * CELL_MM) ** 2:
            beaten[i if heights[i] < heights[j] else j] = True
    return heights, beaten


@vector_kernel
def _match(
    cells: np.ndarray,
    patches: np.ndarray,
    poses: np.ndarray,
    templates: np.ndarray,
    profiles: np.ndarray,
    tolerance: float,
) -> tuple[np.ndarray, np.ndarray]:
    """For each pose: point-to-plane normal equations, right side last, and the matching area."""
    systems, scores = np.zeros((len(poses), 8, 8)), np.zeros(len(poses))
    half, rows = templates.shape[1] / 2, np.empty((8, patches.shape[1]))
    for h in range(len(poses)):
        m, template, used = poses[h], templates[profiles[h]], 0
        squared = m[0, 0] ** 2 + m[0, 1] ** 2 + m[0, 2] ** 2
        for k in range(patches.shape[1]):
            c = patches[h, k]
            if k and c == patches[h, 0]:
                break
            x = m[0, 0] * cells[c, 0] + m[0, 1] * cells[c, 1] + m[0, 2] * cells[c, 2] + m[0, 3]
            y = m[1, 0] * cells[c, 0] + m[1, 1] * cells[c, 1] + m[1, 2] * cells[c, 2] + m[1, 3]
            z = m[2, 0] * cells[c, 0] + m[2, 1] * cells[c, 1] + m[2, 2] * cells[c, 2] + m[2, 3]
            if not max(abs(x), abs(y)) < (half - 1) * TEMPLATE_PIXEL_MM:
                continue
            i, j = int(half - y / TEMPLATE_PIXEL_MM), int(half + x / TEMPLATE_PIXEL_MM)
            nx, ny, nz = template[i, j, 1], template[i, j, 2], template[i, j, 3]
            gap, cosine = (z - template[i, j, 0]) * nz, 0.0
            for axis in range(3):
                cosine += cells[c, 3 + axis] * (nx * m[0, axis] + ny * m[1, axis] + nz * m[2, axis])
            near = 1 / (1 + (gap / tolerance) ** 2)
            area = template[i, j, 4] * cells[c, 6]
            scores[h] += area * squared * near**2 * ((cosine**2 / squared) ** 4 - 0.25)
            w = math.sqrt(area) * near * cosine
            nx, ny, nz = nx * w, ny * w, nz * w
            rows[0, used], rows[1, used] = y * nz - z * ny, z * nx - x * nz
            rows[2, used], rows[6, used] = x * ny - y * nx, x * nx + y * ny + z * nz
            rows[3, used], rows[4, used], rows[5, used], rows[7, used] = nx, ny, nz, gap * w
            used += 1
        for i in range(7):
            for j in range(i, 8):
                total = 0.0
                for k in range(used):
                    total += rows[i, k] * rows[j, k]
                systems[h, i, j] = systems[h, j, i] = total
    return systems, scores
