"""Files that released versions wrote. They must open for good: add more, and remake none."""

from pathlib import Path

import pytest

import fer3d
from fer3d.models import probe

STORED = Path(__file__).with_name("stored")


@pytest.mark.parametrize("path", sorted(STORED.glob("*/*.fer3d")), ids=lambda path: path.stem)
def test_a_stored_model_still_scores_its_probe_as_it_did(workspace, monkeypatch, path):
    monkeypatch.setattr(probe, "_code", lambda model: ["changed"] * 100)
    model = fer3d.load_model(path, device="cpu")
    [prediction] = model.predict(fer3d.load_dataset("demo", subjects=1)[3])
    assert prediction.label in fer3d.EXPRESSIONS


def test_stored_results_open_whole(workspace):
    result = fer3d.load_result(STORED / "format1" / "results")
    assert result.flags == {"synthetic": True, "leaky": False, "personalised": False}
    assert result.confusion.to_numpy().trace() / 24 == result.accuracy
    assert fer3d.compare(result).tables["runs"]["accuracy"].item() == result.accuracy
    assert fer3d.load_experiment(result.experiment).name == "landmarks_svm"
