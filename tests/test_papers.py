"""The shipped experiments from end to end, on a few `demo` faces."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

import fer3d

SMALL = {"dataset.subjects": 6, "dataset.intensities": [4], "protocol.folds": 3}
PAPER_A = {"streams.*.quantizer.words": 16, "streams.vgg_depth.spd_head.epochs": 1}
PAPER_B = {"augment": [{"use": "cpd", "references": 2}], "classifier.steps": 20}

SHUFFLED = """
import dataclasses, numpy as np, fer3d
from fer3d_plugins.datasets.demo import Demo

class Shuffled(Demo):
    name = "shuffled"

    def records(self):
        records = [record for record in super().records() if not record.support]
        labels = np.random.default_rng(0).permutation([record.label for record in records])
        return [dataclasses.replace(r, label=str(label)) for r, label in zip(records, labels)]

@fer3d.hookimpl
def fer3d_datasets():
    return [Shuffled]
"""

OFFLINE = """
import sys

def refuse(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo"):
        open("connections.txt", "a").write(f"{arguments}\\n")
        raise OSError("this test allows no connection")

sys.addaudithook(refuse)
"""


def test_paper_a_learns_real_labels_and_not_shuffled_ones(toy):
    settings = PAPER_A | SMALL | {"dataset.subjects": 12, "dataset.intensities": [3, 4]}
    settings["streams.*.quantizer.words"] = 240
    Path("shuffled.py").write_text(SHUFFLED)
    real = fer3d.run("deep_shallow_cov", settings=settings, jobs=0)
    shuffled = fer3d.run(
        "deep_shallow_cov", dataset="shuffled", settings=settings, plugins=["shuffled.py"], jobs=0
    )
    assert real.accuracy > 0.6
    assert abs(shuffled.accuracy - 1 / 6) < 3 * np.sqrt(1 / 6 * 5 / 6 / 144)
    changed = fer3d.run(
        "deep_shallow_cov", settings=settings | {"classifier.kernel": "linear"}, jobs=0
    )
    assert changed.metrics["computed"] == {"classifier svm": 3}


@pytest.mark.parametrize(
    ("experiment", "settings"), [("deep_shallow_cov", PAPER_A), ("level_curves_pointnet", PAPER_B)]
)
def test_a_model_gives_the_same_probabilities_in_a_fresh_workspace(toy, experiment, settings):
    model = fer3d.train(experiment, settings=SMALL | settings, out="elsewhere/model.fer3d", jobs=0)
    scan = fer3d.load_dataset("demo", subjects=2, seed=9)[3]
    in_metres = Rotation.random(rng=0).apply(scan.vertices) / 1000
    trimesh.Trimesh(in_metres, scan.triangles, process=False).export("elsewhere/face.ply")
    [expected] = model.predict("elsewhere/face.ply")
    command = ["-m", "fer3d", "predict", "model.fer3d", "face.ply", "--json", "--explain", "why"]
    [found] = json.loads(subprocess.check_output([sys.executable, *command], cwd="elsewhere"))
    assert found["probabilities"] == pytest.approx(expected.probabilities, abs=1e-5)
    assert Path("elsewhere/why/face.png").stat().st_size > 20_000


def test_a_run_with_cached_weights_opens_no_connection_and_ignores_the_worker_count(toy):
    settings = PAPER_A | SMALL
    fer3d.load_experiment("deep_shallow_cov").make_ready()
    Path("sitecustomize.py").write_text(OFFLINE)
    # MLflow turns its telemetry off where it sees CI or pytest, which would prove nothing.
    hidden = ("CI", "PYTEST_CURRENT_TEST", "MLFLOW_DISABLE_TELEMETRY")
    environment = {k: v for k, v in os.environ.items() if k not in hidden and "THREADS" not in k}
    for jobs in ("1", "2"):
        options = [f"--set={key}={value}" for key, value in settings.items()]
        subprocess.run(
            [
                sys.executable,
                "-m",
                "fer3d",
                "run",
                "deep_shallow_cov",
                *options,
                "--jobs",
                jobs,
                "--out",
                jobs,
            ],
            env=environment | {"PYTHONPATH": str(Path.cwd()), "FER3D_CACHE": f"cache{jobs}"},
            check=True,
        )
    assert not Path("connections.txt").exists()
    assert Path("1/predictions.csv").read_bytes() == Path("2/predictions.csv").read_bytes()
