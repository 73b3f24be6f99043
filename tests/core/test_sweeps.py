import pandas as pd
import pytest

import fer3d


def test_variants_share_features_and_fitted_steps(toy):
    result = toy({"sweep.classifier.sign": [-1, 1, 2]})
    folds, with_inner = 3, 3 * (1 + 3)
    assert result.metrics["computed"]["extractor flat"] == 42
    assert result.metrics["computed"]["transform centre"] <= with_inner
    assert [variant.accuracy for variant in result.variants] == [0, 1, 1]
    assert [choice["settings"] for choice in result.metrics["choices"]] == [
        {"classifier.sign": 1}
    ] * folds
    assert pd.read_csv(result.folder / "sweep.csv")["classifier.sign"].tolist() == [-1, 1, 2]


def test_the_headline_is_not_the_best_test_score(toy):
    holdout = {"protocol": "subject_holdout"}
    tested = toy(holdout).predictions
    # With the test labels set to the worst guess, the upside-down classifier wins on the test side.
    worst = tested.filter(like="score_").idxmin(axis=1).str.removeprefix("score_")
    relabel = dict(zip(tested["scan"], worst, strict=True))
    result = toy(holdout | {"dataset.relabel": relabel, "sweep.classifier.sign": [-1, 1]})
    assert [variant.accuracy for variant in result.variants] == [1, 0]
    assert result.accuracy == 0


def test_seeds_become_repeats_and_streams_can_be_dropped(toy):
    second = {"representation": "cloud", "extractor": {"use": "flat", "points": 1}}
    sweep = {"seed": [0, 1], "streams": [["second"], ["main", "second"]]}
    result = toy({"streams.second": second, "sweep": sweep})
    assert [list(v.experiment["streams"]) for v in result.variants] == sweep["streams"] * 2
    assert result.predictions["repeat"].value_counts().to_dict() == {0: 36, 1: 36}
    again = fer3d.run(result.folder / "experiment.toml", jobs=0)
    assert again.predictions.equals(result.predictions)


def test_a_test_condition_is_reported_and_never_chosen(toy):
    result = toy({"test_augment": "shake", "sweep.test_augment.size": [20, 0]})
    assert result.accuracy == result.variants[0].accuracy < result.variants[1].accuracy


def test_inner_folds_that_cannot_work_are_refused_before_any_work(toy, workspace):
    rare = {f"s{subject}_fear0": "awe" for subject in (0, 1)}
    settings = {"dataset.relabel": rare, "protocol.folds": 6, "sweep.classifier.sign": [1, 2]}
    with pytest.raises(fer3d.UserError, match=r"inner folds.*lacks awe"):
        toy(settings)
    assert not (workspace / ".fer3d").exists()
