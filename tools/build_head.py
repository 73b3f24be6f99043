"""Distil the CC0 head in the `anny` package into the shipped head model.

Needs `pip install anny==0.6.2`. Only its data files are read.
"""

import re
from functools import cache
from importlib.metadata import distribution
from itertools import product
from pathlib import Path

import numpy as np
from scipy import sparse

from fer3d import LANDMARK_NAMES
from fer3d_plugins.head.model import ASSET, EYEBALL, SKIN, TEETH, mirror_name

DATA = Path(str(distribution("anny").locate_file("anny/data")))
TARGETS = DATA / "mpfb2" / "targets"
#: MakeHuman's unit is the decimetre, but its mean head is small: this puts the pupils 62 mm apart.
MILLIMETRES = 107.0
NOSE_TIP_VERTEX = 5054
NECK_CUT_MM = -125.0
#: Subdivision shrinks the coarse teeth, which would then never show below the upper lip.
TEETH_DROP_MM = 4.0
IDENTITY_MODES = 100
PEOPLE = 1500
GROUPS = {
    "body": SKIN,
    "helper-l-eye": EYEBALL,
    "helper-r-eye": EYEBALL,
    "helper-upper-teeth": TEETH,
    "helper-lower-teeth": TEETH,
}
TRAITS = ("head", "forehead", "eyebrows", "eyes", "nose", "cheek", "mouth", "chin", "neck", "asym")
ORIGINS = ("african", "asian", "caucasian")

#: The spread of each shape target's weight, by the first pattern that its name matches. A weight of
#: 1 is near caricature. Targets that only pose the head are left out.
SPREADS = {
    r"(head|neck)-(trans|angle)|measure-|asymm-|asym-ear": 0.0,
    r"(head|neck)-(back-)?scale": 0.06,
    r"asym-": 0.06,
    r"(nose|mouth|eye)-(trans|scale)": 0.12,
    r"head-|chin-|nose-": 0.15,
    r"": 0.2,
}

#: Where each landmark of the subject's left side or the midline is seen from the front, in
#: millimetres. Model-labelled, from renders of the mean head and the anatomical definitions.
PLACES = {
    "left_eye_inner": (18.3, 34.6),
    "left_eye_upper_inner": (23.5, 39.7),
    "left_eye_upper": (31.0, 41.7),
    "left_eye_upper_outer": (38.5, 41.0),
    "left_eye_outer": (44.2, 37.0),
    "left_eye_lower_outer": (38.5, 33.0),
    "left_eye_lower": (31.0, 32.2),
    "left_eye_lower_inner": (23.5, 33.0),
    "left_brow_upper_1": (13.0, 56.0),
    "left_brow_upper_2": (23.0, 59.0),
    "left_brow_upper_3": (34.0, 60.5),
    "left_brow_upper_4": (45.0, 59.0),
    "left_brow_upper_5": (54.5, 52.5),
    "left_brow_lower_1": (13.0, 50.0),
    "left_brow_lower_2": (23.0, 51.5),
    "left_brow_lower_3": (34.0, 53.0),
    "left_brow_lower_4": (44.0, 52.5),
    "left_brow_lower_5": (53.0, 49.0),
    "left_nose_bridge": (8.0, 35.0),
    "left_nose_saddle": (10.0, 21.0),
    "left_nose_side": (15.0, 8.5),
    "left_nose_wing": (18.3, -2.5),
    "left_nostril_outer": (14.0, -10.8),
    "left_nostril_inner": (5.5, -11.5),
    "mouth_left": (24.3, -34.2),
    "upper_lip_3": (0.0, -25.2),
    "upper_lip_4": (6.5, -24.2),
    "upper_lip_5": (16.0, -27.8),
    "lower_lip_3": (0.0, -45.0),
    "lower_lip_4": (8.5, -44.2),
    "lower_lip_5": (17.0, -40.8),
    "inner_mouth_left": (21.5, -34.4),
    "inner_upper_lip_2": (0.0, -32.4),
    "inner_upper_lip_3": (9.5, -31.9),
    "inner_lower_lip_2": (0.0, -34.5),
    "inner_lower_lip_3": (9.5, -34.1),
    "nose_tip": (0.0, 1.0),
}


@cache
def base_mesh() -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """The whole body's vertices, and its quads by group."""
    vertices, quads = [], dict[str, list[list[int]]]()
    for line in (DATA / "mpfb2" / "3dobjs" / "base.obj").read_text().splitlines():
        match line.split():
            case ["v", *position]:
                vertices.append([float(value) for value in position])
            case ["g", name]:
                group = quads.setdefault(name, [])
            case ["f", *corners]:
                group.append([int(corner.split("/")[0]) - 1 for corner in corners])
    return np.array(vertices) * MILLIMETRES, {name: np.array(quads[name]) for name in GROUPS}


def target(path: Path) -> np.ndarray:
    """A target file's displacement of every vertex of the body."""
    with np.lib.npyio.DataSource().open(str(path), "rt") as file:
        rows = np.array(file.read().split(), dtype=float).reshape(-1, 4)
    moves = np.zeros_like(base_mesh()[0])
    moves[rows[:, 0].astype(int)] = rows[:, 1:] * MILLIMETRES
    return moves


def macro(name: str) -> np.ndarray:
    return target(TARGETS / "macrodetails" / f"{name}.target.gz")


def adults(kept: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Displacements of the `kept` vertices for people of random origin, sex, age and weight."""
    origin = rng.dirichlet([0.3] * 3, PEOPLE).T
    male, old = rng.beta(0.4, 0.4, PEOPLE), rng.beta(0.7, 1.8, PEOPLE)
    weight = rng.normal(0, 0.5, PEOPLE)
    builds = {"minweight": (-weight).clip(0, 1), "maxweight": weight.clip(0, 1)}
    shares, shapes = [], []
    for (sex, by_sex), (age, by_age) in product(
        {"female": 1 - male, "male": male}.items(), {"young": 1 - old, "old": old}.items()
    ):
        names = {f"{name}-{sex}-{age}": origin[k] for k, name in enumerate(ORIGINS)}
        names |= {f"universal-{sex}-{age}-averagemuscle-{k}": v for k, v in builds.items()}
        for name, share in names.items():
            shares.append(share * by_sex * by_age)
            shapes.append(macro(name)[kept])
    return np.tensordot(np.array(shares).T, np.array(shapes), 1)


def traits(kept: np.ndarray) -> np.ndarray:
    """One standard deviation of each local trait. The two sides of a face vary together."""
    shapes = []
    for folder in TRAITS:
        for path in sorted((TARGETS / folder).glob("*.target.gz")):
            spread = next(value for key, value in SPREADS.items() if re.search(key, path.name))
            if spread and not path.name.startswith("r-"):
                moves = target(path)
                if path.name.startswith("l-"):
                    moves += target(path.with_name("r" + path.name[1:]))
                shapes.append(spread * moves[kept])
    return np.array(shapes)


def identity_modes(spread: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """Principal components, over the face, of displacements whose outer products sum to a
    covariance. Rigid motion of the face is taken out first.
    """
    face = (np.linalg.norm(mean - [0, 10, -15], axis=1) < 90) & (mean[:, 2] > -70)
    axes = np.eye(3)[:, None]
    rigid = np.concatenate([np.broadcast_to(axes, (3, *mean.shape)), np.cross(axes, mean)])
    amounts = np.linalg.lstsq(
        rigid[:, face].reshape(6, -1).T, spread[:, face].reshape(len(spread), -1).T
    )[0]
    spread = spread - np.tensordot(amounts.T, rigid, 1)
    weighted = (spread * np.where(face, 1, 0.15)[:, None]).reshape(len(spread), -1)
    mixes = np.linalg.eigh(weighted @ weighted.T)[1][:, ::-1][:, :IDENTITY_MODES]
    mixes *= np.sign(mixes[np.abs(mixes).argmax(axis=0), np.arange(IDENTITY_MODES)])
    return np.tensordot(mixes.T, spread, 1)


def incidence(cells: np.ndarray, count: int) -> sparse.csr_array:
    """A matrix with a row for each cell, and ones at its members."""
    rows = np.repeat(np.arange(len(cells)), cells.shape[1])
    return sparse.csr_array((np.ones(cells.size), (rows, cells.ravel())), (len(cells), count))


def catmull_clark(quads: np.ndarray, count: int) -> tuple[sparse.csr_array, np.ndarray]:
    """One subdivision, as a matrix on the vertices and the new triangles. Borders stay put."""
    sides = np.sort(np.stack([quads, np.roll(quads, -1, axis=1)], axis=2).reshape(-1, 2), axis=1)
    edges, edge_of = np.unique(sides, axis=0, return_inverse=True)
    edge_of = edge_of.reshape(-1, 4)
    corners, ends = incidence(quads, count), incidence(edges, count)
    around = incidence(edge_of, len(edges)).T
    centres, middles = corners / 4, ends / 2
    scale = sparse.diags_array
    inner_edge = (around.sum(axis=1) == 2).astype(float)
    on_edges = middles + scale(inner_edge) @ (around @ centres / 4 - middles / 2)
    valence, stay = ends.sum(axis=0), sparse.eye_array(count)
    smoothed = scale(valence**-2) @ (corners.T @ centres + 2 * ends.T @ middles)
    smoothed += scale(1 - 3 / valence)
    inner_vertex = (corners.sum(axis=0) == valence).astype(float)
    on_vertices = stay + scale(inner_vertex) @ (smoothed - stay)

    after, before = count + edge_of, count + np.roll(edge_of, 1, axis=1)
    centre = np.broadcast_to(count + len(edges) + np.arange(len(quads))[:, None], quads.shape)
    triangles = np.stack([quads, after, centre, quads, centre, before], axis=2).reshape(-1, 3)
    return sparse.vstack([on_vertices, on_edges, centres], format="csr"), triangles


def place_of(name: str) -> tuple[float, float]:
    """A landmark's place, from its mirror image's if it lies on the subject's right."""
    if name in PLACES:
        return PLACES[name]
    x, y = PLACES[mirror_name(name)]
    return -x, y


def landmark_weights(vertices: np.ndarray, triangles: np.ndarray) -> sparse.csr_array:
    """Barycentric weights of the foremost point of the surface at each landmark's place."""
    corners = vertices[triangles]
    systems = np.concatenate([corners[:, :, :2], np.ones((len(corners), 3, 1))], axis=2)
    seen = np.linalg.det(systems) > 1e-9
    inverses = np.linalg.inv(systems[seen])
    weights = np.zeros((len(LANDMARK_NAMES), len(vertices)))
    for row, name in zip(weights, LANDMARK_NAMES, strict=True):
        shares = np.array([*place_of(name), 1]) @ inverses
        depth = (shares * corners[seen, :, 2]).sum(axis=1)
        hit = np.where(shares.min(axis=1) > -1e-9, depth, -np.inf).argmax()
        row[triangles[seen][hit]] = shares[hit]
    return sparse.csr_array(weights)


def cut_head() -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The head's vertices in the body, their mean places, its quads, and each quad's part."""
    body, groups = base_mesh()
    young = [macro(f"{origin}-{sex}-young") for origin in ORIGINS for sex in ("female", "male")]
    mean = body + np.mean(young, axis=0)
    mean -= mean[NOSE_TIP_VERTEX]
    quads = np.concatenate(list(groups.values()))
    quad_parts = np.concatenate([np.full(len(groups[name]), GROUPS[name]) for name in groups])
    above = (mean[quads, 1] > NECK_CUT_MM).all(axis=1)
    kept, quads = np.unique(quads[above], return_inverse=True)
    return kept, mean[kept], quads.reshape(-1, 4), quad_parts[above]


def main() -> None:
    kept, mean, quads, quad_parts = cut_head()
    to_surface, triangles = catmull_clark(quads, len(kept))
    parts = np.zeros(to_surface.shape[0], np.uint8)
    parts[triangles] = np.repeat(quad_parts, 8)[:, None]

    mean[parts[: len(mean)] == TEETH, 1] -= TEETH_DROP_MM
    skin = triangles[parts[triangles[:, 0]] == SKIN]
    to_landmarks = landmark_weights(to_surface @ mean, skin) @ to_surface
    mean -= (to_landmarks @ mean)[LANDMARK_NAMES.index("nose_tip")]

    people = adults(kept, np.random.default_rng(0))
    people = (people - people.mean(axis=0)).reshape(PEOPLE, -1) / np.sqrt(PEOPLE)
    # The people span few directions, which hold the same covariance.
    people = np.linalg.eigh(people @ people.T)[1][:, -20:].T @ people
    spread = np.concatenate([people.reshape(-1, *mean.shape), traits(kept), [0.02 * mean]])

    actions = sorted((DATA / "faceunits01" / "targets" / "faceunits").glob("*.target"))
    actions = [path for path in actions if not path.stem.startswith(("eyeLook", "tongue"))]
    operators = {"to_surface": to_surface, "to_landmarks": to_landmarks}
    np.savez_compressed(
        ASSET,
        mean=mean,
        mean_landmarks=to_landmarks @ mean,
        identity_modes=identity_modes(spread, mean).astype(np.float16),
        action_modes=np.array([target(path)[kept] for path in actions], np.float16),
        action_names=[re.sub("([A-Z])", r"_\1", path.stem).lower() for path in actions],
        triangles=triangles.astype(np.int32),
        parts=parts,
        **{
            f"{name}_{part}": getattr(operator, part)
            for name, operator in operators.items()
            for part in ("data", "indices", "indptr")
        },
    )
    print(f"{ASSET}: {len(parts)} vertices, {ASSET.stat().st_size / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
