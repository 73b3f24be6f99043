import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

import fer3d
import toy_plugin
from fer3d.engine.pools import ONE_THREAD

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ["COLUMNS"] = "100"  # Output wraps to the terminal, which parallel runs narrow.
# As in a worker. It also keeps parallel test processes from fighting over the cores.
os.environ.update(ONE_THREAD)
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")

TOY_EXPERIMENT = """
plugins = ["toy_plugin.py"]
dataset = "toy"
landmarker = "vertices"
preprocess = ["shift"]
classifier = "nearest_mean"
protocol = { use = "subject_kfold", folds = 3 }

[streams.main]
representation = "cloud"
extractor = "flat"
transforms = ["centre"]
"""


@pytest.fixture(scope="session")
def shared():
    """The folder of reference material beside the checkout, which a fresh clone lacks."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("needs the reference scans in ../shared")
    return folder


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    """An empty working directory."""
    monkeypatch.chdir(tmp_path)
    for name in ("FER3D_CACHE", "MLFLOW_TRACKING_URI"):
        monkeypatch.delenv(name, raising=False)
    return tmp_path


@pytest.fixture(scope="session")
def empty_database(tmp_path_factory):
    """Making an MLflow database takes seconds, so tests copy one."""
    from fer3d.mlflow_client import mlflow

    path = tmp_path_factory.mktemp("mlflow") / "mlflow.db"
    mlflow.MlflowClient(f"sqlite:///{path}").search_experiments()
    return path


@pytest.fixture
def toy(workspace, empty_database):
    """A workspace with `toy.toml` and its plugin. Gives a function that runs it with settings."""
    shutil.copy(toy_plugin.__file__, workspace)
    shutil.copy(empty_database, workspace)
    Path("toy.toml").write_text(TOY_EXPERIMENT)

    def run(settings=None, jobs=0, **options):
        return fer3d.run("toy.toml", settings=settings, jobs=jobs, **options)

    return run


@pytest.fixture
def toy_files(workspace):
    folder = workspace / "my scans é"
    folder.mkdir()
    for subject in range(6):
        for number, label in enumerate(toy_plugin.LABELS):
            points = toy_plugin.face(subject, number).tolist()
            (folder / f"00{subject}_{label}.json").write_text(json.dumps(points))
    return folder


@pytest.fixture
def cli():
    def call(*arguments):
        command = [sys.executable, "-m", "fer3d", *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, check=False)

    return call
