import numpy as np
import pytest

import fer3d
from fer3d import UserError
from fer3d_plugins.augmenters.minus_neutral import MinusNeutral
from fer3d_plugins.datasets.demo import Demo
from fer3d_plugins.head.model import mean_landmarks
from fer3d_plugins.preprocessors.align import Align
from fer3d_plugins.protocols.with_neutral import SubjectKFoldWithNeutral


def splits_of(records):
    protocol = SubjectKFoldWithNeutral(folds=2)
    return protocol.splits(protocol.select(records), list, 0)


@pytest.mark.parametrize("neutral_is_a_class", [False, True])
def test_each_scan_meets_its_own_neutral_which_is_never_scored(neutral_is_a_class):
    splits = splits_of(Demo(subjects=4, intensities=[4], neutral=neutral_is_a_class).records())
    assert sum(len(split.test) for split in splits) == 24
    for split in splits:
        for record in (*split.train, *split.test):
            scan, neutral = record.parents
            assert (scan.id, neutral.id) == (record.id, f"{record.subject}_neutral")
            assert record.support == (record.label == "neutral")
        assert not {r.subject for r in split.train} & {r.subject for r in split.test}


def test_a_subject_with_no_neutral_is_named():
    records = [r for r in Demo(subjects=4).records() if r.id != "S003_neutral"]
    with pytest.raises(UserError, match="1 have none, such as S003"):
        splits_of(records)


def test_identity_goes_and_the_expression_stays():
    demo = Demo(subjects=2, intensities=[4])
    scans = {record.id: Align().apply(demo.load(record)) for record in demo.records()}
    first, second = (MinusNeutral().build([scans[f"{s}_neutral"]] * 2) for s in ("S001", "S002"))
    np.testing.assert_allclose(first.vertices, second.vertices, atol=1e-4)
    np.testing.assert_allclose(first.points(), mean_landmarks(), atol=1e-3)

    pair = [scans["S001_surprise_4"], scans["S001_neutral"]]
    lip = [scan.landmarks["lower_lip_3"][1] for scan in (*pair, MinusNeutral().build(pair), first)]
    assert lip[0] - lip[1] < -5
    assert lip[2] - lip[3] == pytest.approx(lip[0] - lip[1], rel=0.15)


def test_it_makes_no_model_that_would_be_given_single_scans(workspace):
    with pytest.raises(UserError, match="labels one scan alone"):
        fer3d.train("best_with_neutral", settings={"dataset.subjects": 3}, jobs=0)


def test_inner_folds_work_and_every_output_is_marked(toy):
    settings = {"dataset.subjects": 6, "dataset.intensities": [4], "protocol.folds": 2}
    settings["protocol.use"] = "subject_kfold_with_neutral"
    result = fer3d.run("landmarks_svm", settings=settings, jobs=0)
    assert result.accuracy > 0.5
    assert result.metrics["personalised"]
    assert "Personalised" in (result.folder / "report.html").read_text()
    assert "personalised" in fer3d.compare(result).tables["runs"]["marks"][0]
