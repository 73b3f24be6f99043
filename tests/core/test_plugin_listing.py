import runpy
import subprocess
import sys
from pathlib import Path

import pytest

import fer3d
import toy_plugin
from fer3d.catalog import KINDS
from installing import call

ROOT = Path(__file__).parents[2]
pytestmark = pytest.mark.usefixtures("workspace")


@pytest.fixture(scope="module")
def reference():
    return runpy.run_path(str(ROOT / "tools" / "write_reference.py"))


def test_the_reference_page_is_current(reference):
    current = reference["PAGE"].read_text(encoding="utf-8") == reference["page"]()
    assert current, "Run python tools/write_reference.py."


def test_everything_shipped_is_documented(reference):
    described = (*KINDS, "experiment")
    entries = [e for one in reference["shipped"]() if one.kind in described for e in one.entries]
    assert len(entries) > 30
    assert [entry.name for entry in entries if not entry.doc] == []
    assert [(e.name, one.name) for e in entries for one in e.parameters if not one.doc] == []


def test_listing_imports_no_large_library():
    code = (
        "import sys; from fer3d.cli import app; app(['list'], standalone_mode=False);"
        "print({'torch', 'mlflow', 'sklearn', 'pandas', 'matplotlib'} & set(sys.modules))"
    )
    lines = subprocess.check_output([sys.executable, "-c", code], encoding="utf-8").splitlines()
    assert {"svm", "vgg16", "deep_shallow_cov", "fer3d_plugins"} <= set(lines)
    assert lines[-1] == "set()"


def test_a_name_shows_its_types_parameters_and_defaults():
    text = call("list", "pca").output
    assert "Takes: a vector; gives a vector" in text
    assert "components = 50 (integer >= 1)\n        How many directions" in text
    assert "svm" not in text


@pytest.mark.parametrize("spelling", ["spd_head", "spd-heads", "SPD_heads"])
def test_a_kind_shows_only_its_components(spelling):
    lines = call("list", spelling).output.splitlines()
    assert {"spdnet", "log_euclidean"} <= set(lines)
    assert "pca" not in lines


def test_datasets_come_with_licences_and_the_workspaces_entries():
    Path("registry.toml").write_text('[datasets.lab]\nreader = "folder"\nlicence = "Ours"')
    text = call("list", "datasets").output
    assert "lab\n  Reader: folder\n  Licence: Ours" in text
    assert "Apply at: https://www.cs.binghamton.edu" in text


def test_a_local_plugin_is_listed():
    text = call("list", "shift", "--plugin", toy_plugin.__file__).output
    assert "by = 1.0 (number)" in text
    assert "toy_plugin.py" in text


def test_an_unknown_name_gets_a_suggestion():
    with pytest.raises(fer3d.UserError, match="Did you mean 'classifier'"):
        call("list", "clasifier")
