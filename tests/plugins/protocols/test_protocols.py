import pytest
from hypothesis import given
from hypothesis import strategies as st

from fer3d import EXPRESSIONS, Record, UserError
from fer3d_plugins.protocols.cross_dataset import CrossDataset
from fer3d_plugins.protocols.subject_kfold import SubjectKFold


def database(subjects, neutral_class=False, **extra):
    return [
        Record(f"{k}{label}{level}", f"s{k}", label, level, not (level or neutral_class), **extra)
        for k in range(subjects)
        for label, level in [("neutral", 0), *((e, n) for e in EXPRESSIONS for n in (1, 2, 3, 4))]
    ]


def splits(protocol, records, seed=0):
    return protocol.splits(protocol.select(records), list, seed)


@given(st.integers(2, 15), st.integers(0, 13), st.integers(0, 2**32 - 1))
def test_each_scan_is_tested_once_whatever_the_order(folds, more, seed):
    records = database(folds + more)
    forward, backward = (
        splits(SubjectKFold(folds=folds), r, seed) for r in (records, records[::-1])
    )
    assert sorted(r.id for s in forward for r in s.test) == sorted(
        r.id for r in records if not r.support
    )
    assert [set(split.test) for split in forward] == [set(split.test) for split in backward]
    sizes = [len(split.test) for split in forward]
    assert max(sizes) - min(sizes) <= 24


@pytest.mark.parametrize(
    ("preset", "count", "train", "test", "subjects"),
    [
        ("bu3dfe_all", 10, 2160, 240, 100),
        ("bu3dfe_strong", 10, 1080, 120, 100),
        ("bu3dfe_60", 1000, 648, 72, 60),
        ("bu3dfe_60_redrawn", 1000, 648, 72, 100),
        ("bosphorus_7", 10, 2250, 250, 100),
        ("bosphorus_6", 10, 2160, 240, 100),
    ],
)
def test_presets_give_the_literatures_sizes(preset, count, train, test, subjects):
    made = splits(SubjectKFold(preset=preset), database(100, neutral_class=True))
    assert len(made) == count
    assert (sum(not r.support for r in made[0].train), len(made[0].test)) == (train, test)
    assert len({record.subject for split in made for record in split.test}) == subjects


def test_a_preset_that_the_dataset_cannot_meet_is_refused():
    with pytest.raises(UserError, match="draws 60 subjects, but there are 40"):
        splits(SubjectKFold(preset="bu3dfe_60"), database(40))
    with pytest.raises(UserError, match="Did you mean 'happiness'"):
        splits(SubjectKFold(labels=["happyness", "anger"]), database(40))


def test_cross_dataset_scores_the_shared_classes_and_keeps_neutrals_as_support():
    [split] = splits(CrossDataset(), database(3, neutral_class=True) + database(2, external=True))
    assert {record.label for record in split.test} == set(EXPRESSIONS)
    assert [r.support for r in split.train if r.label == "neutral"] == [True] * 3
