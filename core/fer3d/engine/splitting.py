"""From an experiment's datasets to its splits, and the checks that every split must pass."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

from fer3d.components.sources import Augment, Dataset
from fer3d.data.records import EXPRESSIONS, NEUTRAL, Record, Split, inner_splits
from fer3d.errors import UserError, naming
from fer3d.experiment.experiment import Experiment


def list_records(dataset: Dataset, external: bool = False) -> list[Record]:
    """A dataset's records, in an order that doesn't depend on the file system's."""
    prefix = dataset.subject_prefix
    records = [
        replace(r, id=prefix + r.id, subject=prefix + r.subject, maker=dataset, external=external)
        for r in dataset.records()
    ]
    if not any(not record.support for record in records):
        raise UserError(
            f"dataset {dataset.name!r} has no scan to score. Check its path and parameters."
        )
    if repeated := [name for name, count in Counter(r.id for r in records).items() if count > 1]:
        raise UserError(
            f"dataset {dataset.name!r} lists {_some(repeated)} more than once. Keep one of each."
        )
    return sorted(records, key=lambda record: record.id)


def augmenting(experiment: Experiment) -> Augment:
    known: dict[tuple[int, str], Record] = {}

    def augment(records: Sequence[Record]) -> list[Record]:
        # Folds share one object for a recipe, so that it is keyed and built once.
        recipes = [
            known.setdefault((position, recipe.id), recipe)
            for position, augmenter in enumerate(experiment.augment)
            for recipe in augmenter.recipes(records, experiment.seed)
        ]
        return [*records, *recipes]

    return augment


def make_splits(experiment: Experiment, records: Sequence[Record]) -> list[Split]:
    protocol = experiment.protocol
    with naming(f"protocol {protocol.name!r}"):
        splits = protocol.splits(protocol.select(records), augmenting(experiment), experiment.seed)
        if experiment.test_dataset and not any(r.external for split in splits for r in split.test):
            raise UserError('it does not test on test_dataset. Use protocol = "cross_dataset".')
        splits = [replace(s, test=[r for r in s.test if not r.support]) for s in splits]
        if len({(split.repeat, split.fold) for split in splits if split.test}) < max(
            1, len(splits)
        ):
            raise UserError("each split needs test scans, and its own numbers for repeat and fold.")
    if (corruption := experiment.test_augment) is None:
        return splits
    corrupted = {}
    for record in dict.fromkeys(record for split in splits for record in split.test):
        recipes = corruption.recipes([record], experiment.seed)
        if len(recipes) != 1:
            raise UserError(
                f"test_augment: {corruption.name!r} makes {len(recipes)} scans from a test scan. "
                "Choose an augmenter that makes one."
            )
        corrupted[record] = replace(recipes[0], id=record.id, external=record.external)
    return [replace(split, test=[corrupted[record] for record in split.test]) for split in splits]


def plan_splits(experiment: Experiment) -> list[Split]:
    """The experiment's checked splits. No scan is read."""
    records = list_records(experiment.dataset)
    if experiment.test_dataset:
        records += list_records(experiment.test_dataset, external=True)
    splits = make_splits(experiment, records)
    check_splits(experiment, splits)
    return splits


def validation_splits(split: Split, folds: int, seed: int) -> list[Split]:
    """Splits of a fold's training side, for choosing settings and for calibration."""
    return [
        Split([split.train[k] for k in train], [split.train[k] for k in held], fold)
        for fold, (train, held) in enumerate(inner_splits(split.train, folds, seed))
    ]


def without(splits: Sequence[Split], is_faulty: Callable[[Record], bool]) -> list[Split]:
    """The same splits less the faulty records, and less any split with nothing left to test."""
    return [
        replace(split, train=[r for r in split.train if not is_faulty(r)], test=test)
        for split in splits
        if (test := [r for r in split.test if not is_faulty(r)]) or not split.test
    ]


def classes_of(splits: Sequence[Split]) -> tuple[str, ...]:
    labels = {r.label for split in splits for r in (*split.train, *split.test) if not r.support}
    usual = [label for label in (*EXPRESSIONS, NEUTRAL) if label in labels]
    return (*usual, *sorted(labels.difference(usual)))


def check_splits(experiment: Experiment, splits: Sequence[Split]) -> None:
    """Refuse leaks, classes that can't be learnt, and sizes that can't be fitted."""
    classes = classes_of(splits)
    if len(classes) < 2:
        raise UserError(
            f"there is {len(classes)} class, and at least 2 are needed. Check the labels."
        )
    for split in splits:
        trained = frozenset().union(*(record.subjects for record in split.train))
        tested = frozenset().union(*(record.subjects for record in split.test))
        if (both := trained & tested) and not experiment.protocol.leaky:
            remedy = (
                "If they are different people, set test_dataset.subject_prefix."
                if experiment.test_dataset
                else "Fix the protocol, or declare it leaky."
            )
            raise UserError(
                f"fold {split.fold} of protocol {experiment.protocol.name!r} has subjects on both "
                f"sides, as scans or as parents of recipes: {_some(sorted(both))}. {remedy}"
            )
        present = {record.label for record in split.train if not record.support}
        if absent := [label for label in classes if label not in present]:
            raise UserError(
                f"a training set has {len(present)} of the {len(classes)} classes: it lacks "
                f"{_some(absent)}. Add subjects with that label, or leave the label out."
            )
    experiment.pipeline.check_sizes(min(sum(not r.support for r in s.train) for s in splits))


def _some(names: Sequence[str]) -> str:
    more = f" and {len(names) - 5} more" if len(names) > 5 else ""
    return ", ".join(names[:5]) + more
