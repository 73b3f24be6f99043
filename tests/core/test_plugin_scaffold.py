import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import fer3d
from fer3d.catalog import KINDS
from fer3d.scaffold import write_plugin
from fer3d.testing import Checker
from installing import call, register, site_folder


@pytest.fixture(scope="module")
def scaffolds(tmp_path_factory):
    """A folder with a plugin of each kind, all of them installed."""
    folder = tmp_path_factory.mktemp("scaffolds")
    with site_folder(folder / "site") as site, pytest.MonkeyPatch.context() as patch:
        for kind in KINDS:
            write_plugin(folder / f"new-{kind}", kind)
            shutil.copytree(folder / f"new-{kind}" / "src", site, dirs_exist_ok=True)
            project = tomllib.loads((folder / f"new-{kind}" / "pyproject.toml").read_text())
            register(site, kind, **project["project"]["entry-points"]["fer3d"])
        patch.setenv("FER3D_CACHE", str(folder / "cache"))
        yield folder


@pytest.fixture(scope="module")
def checker(scaffolds):
    with Checker() as checker:
        yield checker


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_passes_its_checks_and_runs(
    scaffolds, checker, kind, empty_database, tmp_path, monkeypatch
):
    report = checker.check(checker.catalog.find(kind, f"new_{kind}"))
    assert str(report).startswith("passed"), report
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    shutil.copy(empty_database, tmp_path)
    experiment = scaffolds / f"new-{kind}" / "experiment.toml"
    assert f"new_{kind}" in [one.name for one in fer3d.load_experiment(experiment).components()]
    result = fer3d.run(experiment, jobs=0)
    assert result.metrics["synthetic"]
    assert result.metrics["accuracy"] > 1 / result.predictions["label"].nunique()


def test_their_own_tests_pass(scaffolds):
    command = [sys.executable, "-m", "pytest", "-q", "-k", "not keeps_the_contract"]
    environment = os.environ | {"PYTHONPATH": str(scaffolds / "site")}
    output = subprocess.run(command, cwd=scaffolds, env=environment, capture_output=True, text=True)
    assert f"{len(KINDS)} passed" in output.stdout, output.stdout


@pytest.mark.parametrize(
    ("folder", "name"),
    [
        ("My-Scaler", "my_scaler"),
        ("MinMax", "min_max"),
        ("3d scale", "3d_scale"),
        ("numpy", "numpy"),
        ("none", "none"),
        ("field", "field"),
        ("deep/er/fer3d-thing", "thing"),
    ],
)
def test_any_reasonable_name_gives_a_working_module(workspace, folder, name):
    assert "pip install" in call("plugin", "new", folder, "--kind", "Transform").output
    module = Path(folder, "src", f"fer3d_{name}", "__init__.py")
    step = fer3d.Catalog([module]).build("transform", name)
    assert type(step).__name__ != "Field"
    project = tomllib.loads(Path(folder, "pyproject.toml").read_text())["project"]
    assert project["entry-points"]["fer3d"] == {name: f"fer3d_{name}"}


@pytest.mark.parametrize(
    ("folder", "kind", "message"),
    [
        ("PCA", "transform", "already a transform named 'pca'"),
        ("lab", "dataset", "already a dataset named 'lab'"),
        ("plugins", "transform", "the module fer3d_plugins exists"),
        ("größe", "transform", "can't name a Python package"),
        ("full", "transform", "not an empty folder"),
        ("registry.toml", "transform", "not an empty folder"),
        ("mine", "clasifier", "Did you mean 'classifier'"),
    ],
)
def test_a_clash_is_refused_and_writes_nothing(workspace, folder, kind, message):
    Path("registry.toml").write_text('[datasets.lab]\nreader = "folder"')
    Path("full").mkdir()
    Path("full/notes").touch()
    with pytest.raises(fer3d.UserError, match=message):
        write_plugin(Path(folder), kind)
    assert {path.name for path in workspace.rglob("*")} == {"registry.toml", "full", "notes"}
