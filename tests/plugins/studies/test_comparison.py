from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fer3d
from made_results import predictions, result

pytestmark = pytest.mark.usefixtures("workspace")
ALL, HALF = np.ones((8, 6)), np.tile([1, 0], (8, 3))


def test_the_command_prints_runs_and_corrected_tests(cli):
    for name, right in (("a", ALL), ("b", HALF), ("c", HALF)):
        result(name, predictions(right, synthetic=True))
    done = cli("compare", "a", "b", "c", "--out", "out")
    assert done.returncode == 0, done.stderr
    assert "Synthetic faces" in done.stdout
    assert ["a", "b", "50.0", "0.008", "0.023"] in [row.split() for row in done.stdout.splitlines()]
    pairs = pd.read_csv("out/pairs.csv")
    np.testing.assert_allclose(pairs["p_holm"], [3 * 2 / 2**8, 3 * 2 / 2**8, 1])
    assert pairs["synthetic"].all()
    assert "Synthetic faces" in Path("out/pairs.tex").read_text()


@pytest.mark.parametrize(
    "other",
    [
        predictions(HALF[1:]),
        predictions(HALF, checksum="another corpus"),
        predictions(HALF, classes=fer3d.EXPRESSIONS[::-1]),
        predictions(HALF, subject="s0"),
    ],
)
def test_runs_on_different_scans_are_not_paired(other):
    runs = result("a", predictions(ALL)), result("b", other)
    with pytest.raises(fer3d.UserError, match=r"different scans.*--unpaired"):
        fer3d.compare(*runs)
    assert list(fer3d.compare(*runs, paired=False).tables) == ["runs"]


def test_corrupted_scans_are_paired_with_their_originals():
    noisy = result("b", predictions(HALF), {"name": "b", "test_augment": "noise"})
    study = fer3d.compare(result("a", predictions(ALL)), noisy)
    assert study.tables["pairs"]["difference"].item() == pytest.approx(0.5)
    assert "altered test scans" in study.text


def test_leaky_runs_are_kept_apart():
    runs = [result(n, predictions(HALF, leaky=n == "leaks")) for n in ("a", "leaks", "b")]
    tables = fer3d.compare(*runs, out="out").tables
    assert list(tables["runs"]["run"]) == ["a", "b"]
    assert list(tables["leaky_runs"]["run"]) == ["leaks"]
    assert tables["pairs"][["first", "second"]].to_numpy().tolist() == [["a", "b"]]
    assert not pd.read_csv("out/runs.csv")["leaky"].any()
    assert pd.read_csv("out/leaky_runs.csv")["leaky"].all()


def test_runs_of_one_experiment_go_by_their_folders():
    runs = [result(f, predictions(ALL), {"name": "same"}) for f in ("x/run", "y/run")]
    assert list(fer3d.compare(*runs).tables["runs"]["run"]) == ["x/run", "y/run"]
    with pytest.raises(fer3d.UserError, match="2 times"):
        fer3d.compare("x/run", "y/../x/run")


def test_names_stay_text():
    name = "=1+<b>&\\input{x}_$5%\x1b[2J"
    study = fer3d.compare(result("a", predictions(ALL), {"name": name}), out="out")
    assert "\x1b" not in study.text
    assert pd.read_csv("out/runs.csv")["run"].item() == f"'{name}"
    escaped = r"=1+\textless{}b\textgreater{}\&\textbackslash{}input\{x\}\_\$5\%"
    assert escaped in Path("out/runs.tex").read_text(encoding="utf-8")
    assert "=1+&lt;b&gt;&amp;" in Path("out/report.html").read_text(encoding="utf-8")


def test_other_results_are_replaced_only_when_asked_and_then_wholly():
    a, b = result("a", predictions(ALL)), result("b", predictions(HALF))
    fer3d.compare(a, b, out="out")
    fer3d.compare(a, b, out="out")
    Path("out/mine.csv").write_text("kept")
    for out in ("out", "b"):
        with pytest.raises(fer3d.UserError, match="--overwrite"):
            fer3d.compare(a, out=out)
    fer3d.compare(a, out="out", overwrite=True)
    assert sorted(file.name for file in Path("out").glob("*.csv")) == ["mine.csv", "runs.csv"]
