"""Score the automatic landmarks against landmark files.

Give pairs of a mesh in millimetres and its landmark file, or a pair of folders whose files match by
stem. A scan's error is the mean over the eye corners, nose tip and mouth corners that its file has.
"""

import argparse
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation
from threadpoolctl import threadpool_limits

from fer3d import Scan, UserError
from fer3d_plugins.files.scan import read_scan
from fer3d_plugins.geometry.similarity import Similarity
from fer3d_plugins.landmarkers.head_fit import HeadFitLandmarker

SCORED = (
    "right_eye_outer",
    "right_eye_inner",
    "left_eye_inner",
    "left_eye_outer",
    "nose_tip",
    "mouth_right",
    "mouth_left",
)


def scans(paths: list[Path]) -> Iterator[Scan]:
    for mesh, truth in zip(paths[::2], paths[1::2], strict=True):
        if mesh.is_dir():
            meshes = {path.stem: path for path in mesh.iterdir()}
            yield from (read_scan(meshes[path.stem], path) for path in sorted(truth.iterdir()))
        else:
            yield read_scan(mesh, truth)


def score(scan: Scan, move: Similarity) -> tuple[float, float]:
    """The error in millimetres, which is infinite for a refusal, and the CPU seconds taken."""
    bare = replace(scan, vertices=move(scan.vertices), landmarks={})
    start = time.process_time()
    try:
        found = HeadFitLandmarker().apply(bare).points
    except UserError:
        return np.inf, time.process_time() - start
    names = [name for name in SCORED if name in scan.landmarks]
    gaps = move.inverse()(np.array([found[name] for name in names])) - scan.points(names)
    return np.linalg.norm(gaps, axis=1).mean(), time.process_time() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="+", type=Path, metavar="MESH LANDMARKS")
    paths = parser.parse_args().paths
    rng, still = np.random.default_rng(0), Similarity(np.eye(3), np.zeros(3))
    score(next(scans(paths)), still)  # Loads the model and the compiled code.
    results = []
    for scan in scans(paths):
        turn = Similarity(Rotation.random(rng=rng).as_matrix(), rng.normal(size=3), 0.001)
        results.append([score(scan, still), score(scan, turn)])
    for title, (errors, seconds) in zip(
        ("as stored", "turned, in metres"), np.transpose(results, (1, 2, 0)), strict=True
    ):
        found = errors[np.isfinite(errors)]
        print(
            f"{title}: {len(errors)} scans, {len(errors) - len(found)} refused, "
            f"mean {found.mean():.2f} mm, worst {errors.max():.2f} mm, "
            f"{(errors > 10).mean():.1%} beyond 10 mm, {seconds.mean():.3f} s a scan"
        )


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
