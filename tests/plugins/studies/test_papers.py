import shutil
import tomllib
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

import fer3d
from fer3d_plugins.studies import covariance, papers, points
from made_results import predictions, result

SIZES = "sweep.streams.*.quantizer.words"


class InstantRunner:
    """Gets two thirds of every row right, whatever its settings."""

    def run(self, experiment, out, overwrite):
        rows = predictions(np.tile([1, 1, 0], (4, 2)), **experiment.flags)
        return result(out, rows, experiment.to_table())


def instant(study, subjects=100, quick=False, settings=None):
    """The study on a listing of BU-3DFE, with weights for VGG-16 and none for AlexNet."""
    Path("vgg16.pth").touch()
    Path("registry.toml").write_text('models.vgg16.file = "vgg16.pth"\nmodels.alexnet.file = "no"')
    Path("bu").mkdir()
    for subject in range(subjects):
        Path(f"bu/F{subject:04}_HA04WH_F3D.wrl").touch()
    request = fer3d.StudyRequest(
        InstantRunner(), Path("out"), False, "bu3dfe", "bu", settings or {}, []
    )
    return study.reproduce(quick, request)


@pytest.fixture
def no_figures(monkeypatch):
    monkeypatch.setattr("fer3d_plugins.reports.pdf.as_pdf", lambda exhibit, notes: b"")


def test_the_published_tables_agree_with_their_own_averages():
    published = tomllib.loads(Path(papers.__file__).with_name("published.toml").read_text("utf-8"))
    for database in published["covariance"]["databases"].values():
        assert len(database["rate"]) == 13
        for system, recalls in database["recall"].items():
            assert np.mean([*recalls.values()]) == pytest.approx(database["rate"][system], abs=0.04)
    for matrix in published["points"]["databases"]["bu3dfe"]["confusion"].values():
        np.testing.assert_allclose(np.sum(matrix, axis=1), 100, atol=0.7)


def test_the_real_database_gets_published_values_and_both_protocols(workspace):
    study = instant(covariance, settings={SIZES: [16, 512]})
    table = study.tables["table1_2_accuracy"].set_index("system")
    assert table.loc["VGG-16 (depth) + shallow", "published"] == pytest.approx(0.9673)
    assert table.loc["VGG-16 (depth) + shallow", "accuracy"] == pytest.approx(2 / 3)
    assert list(table["accuracy"].isna()) == ["AlexNet" in name for name in table.index]
    assert "models.alexnet.file" in study.tables["not_run"]["reason"].item()
    # The stand-in for the best system must not get that system's published recalls.
    assert "published" not in study.tables["figure6_expressions"]
    latex = Path("out/table1_2_accuracy.tex").read_text("utf-8")
    for text in ("Table I:", "Obtained: bu3dfe", "Published: BU-3DFE", "96.73"):
        assert text in latex
    assert len(list(Path("out").glob("figure*.pdf"))) == 3


@pytest.mark.parametrize("case", [{"subjects": 40}, {"settings": {"dataset.synthetic": True}}])
def test_a_partial_or_simulated_database_gets_no_published_value(workspace, no_figures, case):
    study = instant(points, **case)
    assert not any("published" in table for table in study.tables.values())
    assert "96.58" not in Path("out/report.html").read_text("utf-8")


def test_the_point_tables_keep_the_papers_numbers(workspace, no_figures):
    tables = instant(points).tables
    firsts = [tables[f"table{n}_confusion"]["published"][0] for n in range(2, 8)]
    np.testing.assert_allclose(firsts, [0.6184, 0.7885, 0.7073, 0.9834, 0.8604, 0.9658])
    assert tables["figure6_references"]["references"].tolist() == [0, 1, 2, 4, 8, 16]
    assert "(96.58)" in Path("out/table7_confusion.tex").read_text("utf-8")


def test_the_users_settings_win_over_the_quick_ones(workspace, no_figures):
    settings = {"protocol.use": "sample_split", "classifier.steps": 7}
    assert "Quick size" in instant(points, quick=True, settings=settings).text
    row = fer3d.load_result("out/rows/cpd-204").experiment
    assert (row["protocol"]["use"], row["classifier"]["steps"]) == ("sample_split", 7)


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"sweep.seed": [0, 1]}, "nothing else"), ({SIZES: [16, 32]}, "one codebook size")],
)
def test_settings_that_would_mislabel_rows_are_refused(workspace, settings, message):
    with pytest.raises(fer3d.UserError, match=message):
        instant(covariance, settings=settings)


def test_seven_codebooks_share_one_network_pass_and_training_across_an_interruption(
    workspace, empty_database, no_figures, monkeypatch
):
    import torch
    import torchvision

    shutil.copy(empty_database, workspace)
    torch.manual_seed(0)
    layers = torchvision.models.alexnet().features.state_dict(prefix="features.")
    torch.save(layers, "alexnet.pth")
    Path("registry.toml").write_text('models.alexnet.file = "alexnet.pth"')
    settings = {
        "dataset.subjects": 4,
        "dataset.intensities": [4],
        "preprocess": ["align"],
        "protocol.folds": 2,
        "classifier.c": 10,
        "streams.*.quantizer.words": 8,
        "sweep.streams": [["alexnet_depth"]],
        SIZES: [2, 3, 4, 5, 6, 7, 8],
    }
    computed, run = [], fer3d.Runner.run

    def interrupted_once(*arguments, **options):
        finished = run(*arguments, **options)
        computed.append(Counter(finished.metrics["computed"]))
        if len(computed) == 2:
            raise KeyboardInterrupt
        return finished

    monkeypatch.setattr(fer3d.Runner, "run", interrupted_once)
    with pytest.raises(KeyboardInterrupt):
        fer3d.reproduce("covariance", out="out", settings=settings, jobs=0)
    study = fer3d.reproduce("covariance", out="out", settings=settings, jobs=0)
    total = sum(computed, Counter())
    assert total["extractor cnn_covariance"] == 4 * 7
    assert total["spd_head spdnet"] == 2
    assert total["quantizer bag_of_features"] == total["classifier svm"] == 2 * 7
    assert study.tables["figure9_10_alexnet"]["accuracy"].count() == 7
