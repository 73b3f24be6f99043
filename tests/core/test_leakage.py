import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fer3d
from fer3d.data.records import inner_splits
from fer3d.engine.splitting import plan_splits


def scores(result):
    return result.predictions.set_index("scan").filter(like="score_").sort_index()


def test_a_test_subject_as_a_recipes_parent_is_refused(toy):
    with pytest.raises(fer3d.UserError, match=r"subjects on both sides.*: s0"):
        toy({"augment": ["blend"], "protocol": "augment_first"})


def test_recipes_and_support_come_from_training_subjects_only(toy):
    for split in plan_splits(fer3d.load_experiment("toy.toml", settings={"augment": ["blend"]})):
        tested = {record.subject for record in split.test}
        assert sum(bool(record.parents) for record in split.train) == 24
        assert sum(record.support for record in split.train) == 4
        assert not any(record.subjects & tested for record in split.train)


def test_the_split_by_sample_is_marked_leaky_everywhere(toy, caplog):
    result = toy({"augment": ["blend"], "protocol": "sample_split"})
    assert result.metrics["leaky"]
    assert result.metrics["scans"] == round(72 * 0.2)
    assert result.predictions["leaky"].all()
    assert "Leaky" in (result.folder / "experiment.toml").read_text()
    assert "Leaky" in caplog.text


def test_changing_test_labels_changes_no_score(toy):
    holdout = {"protocol": "subject_holdout"}
    before = toy(holdout)
    wrong = dict.fromkeys(before.predictions["scan"], "fear")
    fer3d.prune_cache(0)
    after = toy(holdout | {"dataset.relabel": wrong})
    assert after.accuracy < before.accuracy
    assert scores(after).equals(scores(before))


def test_the_same_scan_under_two_subjects_is_refused(toy, toy_files):
    (toy_files / "009_fear.json").write_text((toy_files / "001_fear.json").read_text() + "\n")
    with pytest.raises(fer3d.UserError, match=r"001_fear .* and 009_fear .* are the same scan"):
        toy(dataset="toy_files", data=toy_files)


def test_a_corrupted_run_is_paired_with_a_clean_one(toy):
    study = fer3d.compare(toy(out="clean"), toy({"test_augment": "shake"}, out="shaken"))
    assert len(study.tables["pairs"]) == 1


def test_cross_dataset_tests_on_the_other_dataset_only(toy):
    other = {"use": "toy", "subjects": 2, "first": 50}
    settings = {"protocol": "cross_dataset", "test_dataset": other}
    with pytest.raises(fer3d.UserError, match="subject_prefix"):
        toy(settings)
    result = toy(settings | {"test_dataset.subject_prefix": "b-"})
    assert set(result.predictions["subject"]) == {"b-s0", "b-s1"}
    assert result.accuracy == 1


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"protocol.folds": 7}, "7 folds by subject need at least 7 subjects, but there are 6"),
        ({"dataset.relabel": {"s0_fear0": "awe"}}, "has 3 of the 4 classes: it lacks awe"),
    ],
)
def test_impossible_splits_are_refused_before_any_work(toy, workspace, settings, expected):
    with pytest.raises(fer3d.UserError, match=expected):
        toy(settings)
    assert not (workspace / ".fer3d").exists()


@given(st.integers(2, 12), st.integers(2, 6), st.integers(0, 2**32 - 1))
def test_inner_splits_validate_each_original_once_and_share_no_subject(subjects, folds, seed):
    originals = [fer3d.Record(f"{k}", f"s{k % subjects}", "a") for k in range(3 * subjects)]
    pairs = np.random.default_rng(seed).integers(len(originals), size=(20, 2))
    recipes = [
        fer3d.Record("r", originals[a].subject, "a", parents=(originals[a], originals[b]))
        for a, b in pairs
    ]
    records = originals + recipes
    splits = inner_splits(records, folds, seed)
    assert sorted(np.concatenate([held for _, held in splits])) == list(range(len(originals)))
    for train, held in splits:
        validated = {records[k].subject for k in held}
        assert not any(records[k].subjects & validated for k in train)


def test_a_corrupted_test_scan_does_not_hide_a_copy_in_training(toy, toy_files):
    Path("other").mkdir()
    for scan in toy_files.glob("000_*"):
        shutil.copy(scan, Path("other", scan.name.replace("000", "b")))
    settings = {
        "protocol": "cross_dataset",
        "test_dataset": {"use": "toy_files", "path": "other"},
        "test_augment": "shake",
    }
    with pytest.raises(fer3d.UserError, match=r"000_fear .* and b_fear .* are the same scan"):
        toy(settings, dataset="toy_files", data=toy_files)
