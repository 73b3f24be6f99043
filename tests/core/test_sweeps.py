from pathlib import Path

import numpy as np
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


def test_setting_a_swept_key_fixes_it(toy):
    with Path("toy.toml").open("a") as file:
        file.write("[sweep]\nseed = [0, 1]\nclassifier = ['nearest_mean', 'svm']\n")
    fixed = fer3d.load_experiment("toy.toml", settings={"seed": 7})
    assert [variant.seed for variant in fixed.variants_or_self()] == [7, 7]
    with pytest.raises(fer3d.UserError, match="the sweep over classifier would replace"):
        fer3d.load_experiment("toy.toml", settings={"classifier.sign": 2})


def test_values_from_numpy_are_swept_and_saved(toy):
    result = toy({"sweep.seed": list(np.arange(2)), "sweep.classifier.sign": np.ones(1)})
    assert result.experiment["sweep"] == {"seed": [0, 1], "classifier.sign": [1.0]}
    with pytest.raises(fer3d.UserError, match="false for no component"):
        fer3d.load_experiment("toy.toml", settings={"sweep.test_augment": [None, "shake"]})


def test_a_leaky_variant_marks_the_sweep(toy):
    sweep = {"sweep.protocol": ["sample_split", "subject_holdout"]}
    assert fer3d.load_experiment("toy.toml", settings=sweep).flags["leaky"]


def test_a_saved_experiment_follows_a_change_of_preset(workspace):
    first = {"protocol.preset": "bu3dfe_strong", "dataset.subjects": 2}
    saved = fer3d.load_experiment("landmarks_svm", settings=first).to_table()
    changed = fer3d.load_experiment(saved, settings={"protocol.preset": "bu3dfe_all"})
    chosen = changed.protocol.select(changed.dataset.records())
    assert {record.intensity for record in chosen} == {None, 1, 2, 3, 4}
