"""Coherent Point Drift. Errors are the furthest that any point lands from pycpd's answer, in mm."""

import hashlib
import io
import sys
from collections.abc import Callable, Iterator
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.inputs import face, landmark_faces
from benchmarks.race import Peer, Race
from fer3d import Scan, write_atomically
from fer3d_plugins.augmenters.cpd import Cpd
from fer3d_plugins.geometry.sampling import farthest_points
from fer3d_plugins.points.cpd import MovingCloud, normalise

CACHE = Path(__file__).parents[2] / ".bench_cache"
CPD = Cpd()
#: The same settings under the peers' names. No side stops early.
SETTINGS = {
    "beta": CPD.beta,
    "alpha": CPD.stiffness,
    "w": CPD.outliers,
    "max_iterations": CPD.iterations,
    "tolerance": 0,
}


def cpd_dense() -> Iterator[Race]:
    import biocpd
    import cpd_pytorch

    source, *targets = (_spread(face(number)) for number in range(17))

    def ours() -> np.ndarray:
        cloud = MovingCloud(source, CPD.beta)
        lifted, settings = cloud.lift(source), (CPD.stiffness, CPD.outliers, CPD.iterations)
        return np.array([cloud.register(target, *settings).move(lifted) for target in targets])

    # Ranks and block sizes are the fastest of those tried. biocpd's k-d tree is off by millimetres.
    blocked = partial(
        biocpd.DeformableRegistration,
        use_kdtree=False,
        low_rank_method="pivoted_cholesky",
        num_eig=50,
        dense_block_size=64,
    )
    peers: dict[str, Callable[..., Any]] = {
        "biocpd, float32": partial(blocked, dtype=np.float32),
        "biocpd, float64": partial(blocked, dtype=np.float64),
        "cpd-pytorch": partial(cpd_pytorch.DeformableRegistration, low_rank=True, chunk_size=32),
    }
    yield Race(
        f"{len(source):,} points to {len(targets)} targets",
        ours,
        [
            Peer(name, partial(_register, peer, source, targets[:1]), 1 / len(targets))
            for name, peer in peers.items()
        ],
        _furthest,
        tolerance=0.1,
        repeats=3,
        target=4,
        reference=_stored_pycpd(source, targets[0]),
    )


def cpd_landmarks() -> Iterator[Race]:
    import pycpd

    reference, others = face(0), [[scan] for scan in landmark_faces(100)]
    source, targets = reference.points()[:68], [scan.points()[:68] for (scan,) in others[:240]]
    by_pycpd = partial(_register, pycpd.DeformableRegistration, source, targets)
    yield Race(
        f"68 points to {len(others):,} targets",
        lambda: list(CPD.deform(reference, source, others)),
        [Peer("pycpd", by_pycpd, len(targets) / len(others))],
        _furthest,
        tolerance=0.1,
        repeats=3,
        target=10,
    )


def _spread(scan: Scan) -> np.ndarray:
    return scan.vertices[farthest_points(scan.vertices, CPD.points)]


def _register(
    registration: Callable[..., Any], source: np.ndarray, targets: list[np.ndarray]
) -> np.ndarray:
    """Where a peer moves `source` for each target. The three peers share one interface."""
    moving, moved = normalise(source)[0], []
    for target, centre, radius in map(normalise, targets):
        moved.append(registration(X=target, Y=moving, **SETTINGS).register()[0] * radius + centre)
    return np.array(moved)


def _stored_pycpd(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    import pycpd

    key = source.tobytes() + target.tobytes() + f"{SETTINGS} {version('pycpd')}".encode()
    path = CACHE / f"pycpd-{hashlib.sha256(key).hexdigest()[:16]}.npy"
    if not path.exists():
        print(f"pycpd needs a minute or two. Its answer is kept in {CACHE}", file=sys.stderr)
        file = io.BytesIO()
        np.save(file, _register(pycpd.DeformableRegistration, source, [target]))
        CACHE.mkdir(exist_ok=True)
        write_atomically(path, file.getvalue())
    return np.load(path)


def _furthest(found: np.ndarray, expected: np.ndarray) -> float:
    """Over the leading targets, which are those that the peer was given."""
    return np.linalg.norm(found[: len(expected)] - expected, axis=-1).max()
