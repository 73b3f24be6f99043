import json
import subprocess
import sys
from pathlib import Path

import pytest


def test_help_imports_no_numerical_library():
    code = "import sys, fer3d.cli; print(*{'numpy', 'pydantic', 'pandas'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""


def test_check_counts_and_computes_nothing(toy, cli):
    done = cli("check", "toy.toml", "--set", "augment=['blend']", "--set", "protocol.folds=2")
    assert "36, and 6 for support" in done.stdout
    assert "trains on 36 and tests on 18" in done.stdout
    assert "Synthetic" in done.stdout
    assert not Path(".fer3d").exists()


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["check", "deep_shalow_cov"], "Did you mean 'deep_shallow_cov'?"),
        (["check", "landmarks_svm", "--dataset", "bu3dfe"], "--data"),
        (["check", "landmarks_svm", "--set", "seed"], "KEY=VALUE"),
        (["inspect", "absent.obj"], "absent.obj"),
        (["predict", "absent.fer3d", "a.obj"], "absent.fer3d: no such file"),
    ],
)
def test_a_mistake_gets_a_message_and_no_traceback(workspace, cli, arguments, expected):
    done = cli(*arguments)
    assert (done.returncode, done.stdout) == (1, "")
    assert expected in done.stderr
    assert "Traceback" not in done.stderr


def test_inspect_describes_the_file_as_stored(workspace, cli):
    Path("é quad.OBJ").write_text("v 0 0 0\nv 2 0 0\nv 2 3 0\nv 0 3 0\nv 9 9 9\nf 1 2 3 4\n")
    facts = json.loads(cli("inspect", "é quad.OBJ", "--json").stdout)
    assert (facts["vertices"], facts["triangles"], facts["area"]) == (5, 2, 6)
    assert facts["bounds"] == [[0, 0, 0], [9, 9, 9]]


def test_train_then_predict_past_a_bad_file(toy, toy_files, cli):
    trained = cli("train", "toy.toml", "--out", "models/toy.fer3d", "--jobs", 0)
    assert "synthetic" in trained.stderr
    scans = ["bad.json", toy_files / "002_fear.json"]
    done = cli("predict", "models/toy.fer3d", *scans, "--json", "--plugin", "toy_plugin.py")
    bad, good = json.loads(done.stdout)
    assert (done.returncode, bad["label"], good["label"]) == (1, None, "fear")
    assert good["scan"] == str(scans[1])
    assert list(good["probabilities"]) == ["anger", "fear", "happiness"]
    assert "bad.json" in done.stderr


def test_a_name_that_the_terminal_cannot_show_is_escaped(workspace, cli, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    assert cli("check", "landmarks_svm", "--set", "name=Zoë").stdout.startswith(r"Zo\xeb is valid")
