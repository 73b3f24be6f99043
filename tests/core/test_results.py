import json
from pathlib import Path

import pandas as pd
import pytest
from sklearn.metrics import accuracy_score, balanced_accuracy_score

import fer3d

NOISY = {"test_augment": {"use": "shake", "size": 5}}


def test_metrics_follow_from_the_predictions_file(toy):
    result = toy(NOISY | {"protocol.repeats": 2, "dataset.relabel": {"s0_fear0": "anger"}})
    table = pd.read_csv(result.folder / "predictions.csv")
    metrics = json.loads((result.folder / "metrics.json").read_text())
    assert list(table)[:7] == [
        "scan",
        "subject",
        "repeat",
        "fold",
        "label",
        "predicted",
        "score_anger",
    ]
    assert metrics["accuracy"] == accuracy_score(table.label, table.predicted) < 1
    assert metrics["mean_recall"] == pytest.approx(
        balanced_accuracy_score(table.label, table.predicted)
    )
    assert metrics["ci95"][0] < metrics["accuracy"] < metrics["ci95"][1]
    assert (len(table), metrics["scans"], metrics["subjects"]) == (72, 36, 6)
    assert (metrics["synthetic"], metrics["leaky"], metrics["skipped"]) == (True, False, 0)


def test_the_saved_experiment_gives_the_same_predictions_elsewhere(toy, monkeypatch):
    first = toy(NOISY | {"augment": ["blend"], "seed": 7})
    monkeypatch.setenv("FER3D_CACHE", "another cache")
    again = fer3d.run(first.folder / "experiment.toml", jobs=2)
    assert again.metrics["computed"] == first.metrics["computed"]
    assert again.predictions.equals(first.predictions)


@pytest.mark.filterwarnings("ignore:overflow")
def test_results_are_never_overwritten_unasked(toy):
    first = toy(out="out").predictions
    with pytest.raises(fer3d.UserError, match="--overwrite"):
        toy({"seed": 1}, out="out")
    with pytest.raises(fer3d.UserError, match="can't be used"):
        toy({"preprocess": [{"use": "shift", "by": 1e308}] * 2}, out="out", overwrite=True)
    assert fer3d.load_result("out").predictions.equals(first)
    assert not toy({"seed": 1}, out="out", overwrite=True).predictions.equals(first)


def test_faults_are_listed_together_and_skipped_only_by_choice(toy, toy_files):
    for name in ("001_fear", "004_anger"):
        (toy_files / f"{name}.json").write_text(name)
    with pytest.raises(fer3d.UserError, match=r"(?s)001_fear.*004_anger.*skip_faulty"):
        toy(dataset="toy_files", data=toy_files)
    assert not list(Path("runs").iterdir())
    result = toy({"skip_faulty": True}, dataset="toy_files", data=toy_files)
    assert (result.metrics["skipped"], result.metrics["scans"]) == (2, 16)
    assert set(result.predictions["subject"]) == {f"00{k}" for k in range(6)}


@pytest.mark.parametrize("label", ["=1+1", "'quoted", "NA", "007", "a,b\n</td>"])
def test_labels_stay_text(toy, label):
    relabel = {f"s{subject}_fear{take}": label for subject in range(6) for take in range(2)}
    result = toy({"dataset.relabel": relabel})
    assert label in set(fer3d.load_result(result.folder).predictions["predicted"])
    assert result.metrics["recall"][label] == 1
    for name in ("predictions.csv", "confusion.csv"):
        cells = pd.read_csv(result.folder / name, dtype=str, header=None).stack()
        assert not cells.str.startswith("=").any()


def test_overwriting_spares_the_users_own_files(toy):
    Path("study").mkdir()
    Path("study/experiment.toml").write_text("# My notes")
    with pytest.raises(fer3d.UserError, match="no fer3d run wrote"):
        toy(out="study", overwrite=True)
    assert Path("study/experiment.toml").read_text() == "# My notes"
    toy({"sweep.seed": [0, 1]}, out="out")
    mine = [Path("out/variants/01_mine/notes.txt"), Path("out/variants/000/notes.txt")]
    for file in mine:
        file.parent.mkdir(exist_ok=True)
        file.touch()
    toy(out="out", overwrite=True)
    assert {file for file in Path("out/variants").rglob("*") if file.is_file()} == set(mine)


def test_a_dangling_link_for_runs_is_named(toy):
    Path("runs").symlink_to("unmounted")
    with pytest.raises(OSError, match="runs"):
        toy()


def test_faulty_files_with_the_same_contents_are_each_named(toy, toy_files):
    for name in ("001_fear", "004_anger"):
        (toy_files / f"{name}.json").write_text("")
    faults = toy({"skip_faulty": True}, dataset="toy_files", data=toy_files).metrics["faults"]
    assert {name: Path(why.split(":")[0]).stem for name, why in faults.items()} == {
        "001_fear": "001_fear",
        "004_anger": "004_anger",
    }


def test_a_plugins_broken_contract_is_not_blamed_on_scans(toy):
    plugin = Path("toy_plugin.py")
    plugin.write_text(plugin.read_text().replace("fer3d.PointSet(scan.vertices)", "scan"))
    with pytest.raises(fer3d.UserError, match=r"^representation cloud gave a Scan[^\n]*$"):
        toy({"skip_faulty": True})
