"""Random depth views of the head model, with their landmarks, to train the landmark network on.

The model is one artist's smooth head. So each view departs from it in the ways that real people and
scanners do, and the network can rely on none of its particulars.
"""

from functools import cache

import numpy as np
from build_head import ORIGINS, TARGETS, cut_head, target
from scipy import ndimage
from scipy.spatial.transform import Rotation

from fer3d import EXPRESSIONS, LANDMARK_NAMES
from fer3d_plugins.geometry.raster import rasterize
from fer3d_plugins.head.facs import personal_expression
from fer3d_plugins.head.model import EYEBALL, SKIN, TEETH, load_head
from fer3d_plugins.head.network import PIXEL_MM, VIEW

Rng = np.random.Generator
X, Y = (grid.astype(np.float32) for grid in VIEW.centres())
#: Wavelength and size, in millimetres, of warps that give shapes beyond the identity modes.
WARPS = ((170, 1.8), (70, 1.0), (32, 0.45))


@cache
def other_actions() -> np.ndarray:
    """MakeHuman's own expression units, sculpted independently of the shipped actions."""
    kept, shapes = cut_head()[0], []
    for origin in ORIGINS:
        for path in sorted((TARGETS / "expression" / "units" / origin).glob("*.gz")):
            if "right" not in path.name:
                twins = {path, path.with_name(path.name.replace("left", "right"))}
                shapes.append(np.sum([target(twin)[kept] for twin in twins], axis=0))
    return np.array(shapes, np.float32)


def random_actions(rng: Rng) -> np.ndarray:
    names = load_head().action_names
    weights = np.zeros(len(names))
    if rng.random() < 0.65:
        weights += personal_expression(str(rng.choice(EXPRESSIONS)), rng) * rng.uniform(0.2, 1.25)
    for stem in sorted({name.removesuffix("_left").removesuffix("_right") for name in names}):
        if rng.random() < (
            0.2 if stem in ("jaw_open", "mouth_upper_up", "mouth_lower_down") else 0.08
        ):
            strength = rng.uniform(0, 0.2 if stem == "mouth_close" else 0.8)
            chosen = [name.startswith(stem) for name in names]
            weights += strength * rng.uniform(0.7, 1.2, len(names)) * chosen
    if rng.random() < 0.12:
        weights[[name.startswith("eye_blink") for name in names]] = rng.uniform(0.6, 0.9)
    if rng.random() < 0.15:  # Many people's lips are thinner than the model's.
        weights[[name.startswith("mouth_roll") for name in names]] += rng.uniform(0.1, 0.6, 2)
    return weights.clip(0, 1.25)


def random_cage(rng: Rng) -> np.ndarray:
    head = load_head()
    identity = rng.normal(0, rng.uniform(0.7, 1.35), len(head.identity_modes))
    # The model's profiles are flatter than many people's.
    identity += rng.normal(0.7, 1.0) * head.prominence()
    cage = head.cage(identity, random_actions(rng))
    for index in rng.integers(len(other_actions()), size=rng.poisson(1.0)):
        cage += rng.uniform(0.1, 0.7) * other_actions()[index]
    parts = head.parts[: len(cage)]
    cage[parts == EYEBALL, 2] += rng.normal(0.3, 0.9)
    cage[parts == TEETH] += rng.normal(0, [0, 2, 2])
    folded = np.column_stack([np.hypot(head.mean[:, 0], 4), head.mean[:, 1:]]).astype(np.float32)
    for wavelength, size in WARPS:
        waves = rng.normal(0, 2 * np.pi / wavelength / np.sqrt(3), (3, 12)).astype(np.float32)
        phases = rng.uniform(0, 2 * np.pi, 12).astype(np.float32)
        moves = np.sin(folded @ waves + phases) @ rng.normal(0, size / np.sqrt(6), (12, 3))
        moves[:, 0] *= np.tanh(head.mean[:, 0] / 15)
        cage += moves
    return cage


def field(size_mm: float, rng: Rng) -> np.ndarray:
    """Smooth noise over the view, of about unit spread, with features of the given size."""
    down, across = (_stretch(count, round(size_mm / PIXEL_MM, 1)) for count in X.shape)
    return down @ rng.standard_normal((down.shape[1], across.shape[1]), np.float32) @ across.T


@cache
def _stretch(count: int, step: float) -> np.ndarray:
    weights = np.exp(-((np.arange(count)[:, None] / step - np.arange(count / step + 1)) ** 2))
    return (weights / np.linalg.norm(weights, axis=1, keepdims=True)).astype(np.float32)


def oval(centre: np.ndarray, width: float, height: float) -> np.ndarray:
    """The squared distance from `centre`, which is 1 on an ellipse with these half axes."""
    return ((X - float(centre[0])) / width) ** 2 + ((Y - float(centre[1])) / height) ** 2


def crease(start: np.ndarray, end: np.ndarray, width: float, bow: float) -> np.ndarray:
    """A bowed groove of unit depth that fades toward its ends."""
    (x, y), (dx, dy) = ((start + end)[:2] / 2).tolist(), ((end - start)[:2] / 2).tolist()
    half = float(np.hypot(dx, dy))
    along = ((X - x) * dx + (Y - y) * dy) / half**2
    across = ((X - x) * dy - (Y - y) * dx) / half - bow * (1 - along**2)
    return np.exp(-np.minimum((across / width) ** 2 + (along**2) ** 2, 30))


def add_skin(depth: np.ndarray, at: dict[str, np.ndarray], rng: Rng) -> np.ndarray:
    """Folds, bags, brows, wrinkles and a beard."""
    fold, bag, brow = rng.exponential([1.0, 0.5, 0.6]).tolist()
    reach, width = rng.uniform([3, -14, 0], [13, 6, 0]), rng.uniform(1.5, 4)
    for side, sign in (("right", -1), ("left", 1)):
        out = np.array([sign, 1, 1])
        wing, corner = at[f"{side}_nose_wing"] + out * [2, 5, 0], at[f"mouth_{side}"] + out * reach
        depth -= fold * crease(wing, corner, width, -3.0 * sign)
        inner, outer = at[f"{side}_eye_inner"], at[f"{side}_eye_outer"]
        depth -= bag * crease(inner - [0, 6, 0], outer - [0, 11, 0], width, 4.0 * sign)
        depth += brow * crease(
            at[f"{side}_brow_lower_1"], at[f"{side}_brow_upper_5"], 4, -4.0 * sign
        )
    for _ in range(rng.poisson(2)):
        start = rng.uniform(-65, 65, 2)
        depth += rng.normal(0, 0.8) * crease(
            start, start + rng.normal(0, 25, 2), width, rng.normal(0, 3)
        )
    if rng.random() < 0.12:
        beard = ((at["nose_tip"][1] - 10 - Y) / 8).clip(0, 1)
        beard *= (oval(at["inner_lower_lip_2"], 26, 10) - 0.7).clip(0, 1)
        depth += beard * rng.uniform(1, 5) * (1 + 0.2 * field(3, rng))
    return depth


def blur(depth: np.ndarray, pixels: float) -> np.ndarray:
    """Smoothing that spreads into holes, and gives NaN far from any surface."""
    seen = np.isfinite(depth)
    total = ndimage.gaussian_filter(np.where(seen, depth, 0), pixels, truncate=3)
    weight = ndimage.gaussian_filter(seen.astype(np.float32), pixels, truncate=3)
    return total / np.where(weight > 0, weight, np.nan)


def vary_mouth(depth: np.ndarray, inside: np.ndarray, rng: Rng) -> np.ndarray:
    """Scanners leave an open mouth empty, pave it over, or see a tongue in it."""
    choice = rng.random()
    if choice < 0.25:
        return np.where(inside, np.nan, depth)
    if choice < 0.75 and inside.any():
        lid = blur(np.where(inside, np.nan, depth), 3.5) - rng.exponential(6)
        return np.where(inside, np.fmax(depth, lid + rng.uniform(0, 2.5) * field(5, rng)), depth)
    return depth


def add_scanner(depth: np.ndarray, at: dict[str, np.ndarray], rng: Rng) -> np.ndarray:
    """Lost detail, above all at the eyes, then noise, spikes, shadows and holes."""
    seen = np.isfinite(depth)
    eyes = np.minimum(
        *(oval(at[f"{side}_eye_lower"] + [0, 4, 0], 17, 9) for side in ("left", "right"))
    )
    eyes = np.exp(-np.minimum(eyes**2, 30))
    if rng.random() < 0.5:
        depth += eyes * (blur(depth, rng.uniform(0.8, 2)) - depth)
    if rng.random() < 0.15:
        lips = np.exp(-oval(at["inner_upper_lip_2"], 35, 14).clip(0, 30))
        depth += lips * (blur(depth, rng.uniform(1, 2.5)) - depth)
    depth += eyes * (rng.normal(0, 0.6) + rng.exponential(0.3) * field(3, rng))
    if rng.random() < 0.85:
        depth = np.where(seen, blur(depth, 0.3 + min(rng.exponential(0.5), 1.7)), np.nan)
    depth += rng.exponential(0.12) * field(1.6, rng) + rng.exponential(0.15) * field(5, rng)
    for _ in range(rng.poisson(3)):
        row, column = rng.integers(depth.shape)
        depth[row : row + rng.integers(1, 3), column : column + rng.integers(1, 3)] += rng.normal(
            0, 6
        )
    if rng.random() < 0.3:
        down, across = np.gradient(depth, PIXEL_MM)
        depth[across * rng.normal(0, 0.6) + down * rng.normal(0, 0.35) > 1] = np.nan
    for _ in range(rng.poisson(1.2)):
        depth[oval(rng.uniform(-65, 65, 2), *(1.5 + rng.exponential(3, 2)).tolist()) < 1] = np.nan
    if rng.random() < 0.06:
        depth[eyes + 0.2 * field(5, rng) > 0.85] = np.nan
    return depth


def add_surround(depth: np.ndarray, at: dict[str, np.ndarray], rng: Rng) -> np.ndarray:
    """Hair or a collar, something before the face, and a crop."""
    middle = (at["upper_lip_3"] + at["left_nose_bridge"] + at["right_nose_bridge"]) / 3
    if rng.random() < 0.4:
        beyond = oval(middle - [0, 22, 0], rng.uniform(58, 85), rng.uniform(70, 110)) + 0.1 * field(
            14, rng
        )
        hair = np.fmax(depth, rng.uniform(-110, -50)) + rng.uniform(3, 14) + 2 * field(6, rng)
        depth = np.where(beyond > 1, hair, depth)
    if rng.random() < 0.08:
        cover = oval(rng.uniform(-70, 70, 2), *rng.uniform(6, 30, 2).tolist())
        depth = np.where(cover < 1, rng.uniform(0, 30) - 8 * cover + 2 * field(9, rng), depth)
    if rng.random() < 0.5:
        kept = oval(middle - [0, 8, 0], rng.uniform(56, 85), rng.uniform(68, 100))
        depth[kept + rng.uniform(0, 0.08) * field(6, rng) > 1] = np.nan
    if rng.random() < 0.04:
        depth[rng.choice([-1, 1]) * (X - middle[0]) + 3 * field(14, rng) > rng.uniform(3, 35)] = (
            np.nan
        )
    if rng.random() < 0.4:
        depth[depth < rng.uniform(-95, -55)] = np.nan
    return depth


@cache
def _mouth_lining() -> np.ndarray:
    """1 at the vertices that a closed mouth hides."""
    head = load_head()
    vertices = head.to_surface @ head.mean
    column, row, z = VIEW.to_pixels(vertices).T
    front = rasterize(
        vertices, head.triangles[head.parts[head.triangles[:, 0]] == SKIN], VIEW
    ).depth
    front = ndimage.map_coordinates(
        ndimage.maximum_filter(np.nan_to_num(front, nan=-200), (3, 1)), [row, column], order=1
    )
    return (
        (z < front - 7)
        & (np.abs(vertices[:, 0]) < 42)
        & (np.abs(vertices[:, 1] + 36) < 27)
        & (vertices[:, 1] < -17)
    ) | (head.parts == TEETH)


@cache
def _front_triangles() -> np.ndarray:
    head = load_head()
    return head.triangles[(head.to_surface @ head.mean)[head.triangles[:, 0], 2] > -125]


def face_view(rng: Rng) -> tuple[np.ndarray, np.ndarray]:
    """A face and its landmarks. Most stand nearly aligned, and the rest as a first guess would."""
    head, slack = load_head(), rng.choice([0.35, 1.0], p=[0.65, 0.35])
    cage = random_cage(rng)
    cage -= (head.to_landmarks @ cage)[-1]
    turn = Rotation.from_euler("xyz", rng.normal(0, [11, 9, 8]) * slack, degrees=True).as_matrix()
    cage = cage @ turn.T * np.exp(rng.normal(0, 0.09 * slack)) + rng.normal(0, 5 * slack, 3)
    points = head.to_landmarks @ cage
    at = dict(zip(LANDMARK_NAMES, points, strict=True))
    raster = rasterize(head.to_surface @ cage, _front_triangles(), VIEW)
    depth = raster.depth.astype(np.float32)
    corner = _front_triangles()[raster.triangle, 0]
    inside = _mouth_lining()[corner] & (raster.triangle >= 0)
    if rng.random() < 0.6:
        inside &= head.parts[corner] != TEETH
    depth = add_skin(vary_mouth(depth, inside, rng), at, rng)
    return add_scanner(add_surround(depth, at, rng), at, rng), points


def faceless_view(rng: Rng) -> np.ndarray:
    """A bump that a search might take for a nose: a head from a wrong side, or a lumpy surface."""
    head = load_head()
    if rng.random() < 0.6:
        turn = Rotation.random(rng=rng)
        if rng.random() < 0.3:
            turn = Rotation.from_euler("z", rng.uniform(70, 290), degrees=True)
        if turn.magnitude() < np.radians(65):
            return faceless_view(rng)
        vertices = turn.apply(head.to_surface @ random_cage(rng)) * np.exp(rng.normal(0.1, 0.35))
        near = vertices[
            np.hypot(*(vertices[:, :2] - vertices[rng.integers(len(vertices)), :2]).T) < 20
        ]
        depth = rasterize(vertices - near[near[:, 2].argmax()], head.triangles, VIEW).depth
    else:
        depth = -rng.uniform(0, 60) * oval(np.zeros(2), 70, rng.uniform(60, 160))
        depth += rng.uniform(0, 25) * (
            np.exp(-np.minimum(oval(np.zeros(2), *rng.uniform(8, 35, 2).tolist()), 30)) - 1
        )
        depth += rng.exponential(3) * field(rng.choice([10, 18, 30]), rng)
    at = dict(zip(LANDMARK_NAMES, head.to_landmarks @ head.mean, strict=True))
    return add_scanner(add_surround(depth.astype(np.float32), at, rng), at, rng)
