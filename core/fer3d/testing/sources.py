"""The checks of datasets, augmenters and protocols."""

import copy
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from fer3d.components.sources import Augmenter, Dataset, Protocol
from fer3d.data.records import Record, Split
from fer3d.data.scan import Scan
from fer3d.testing.items import require_well_formed
from fer3d.testing.samples import FromScans
from fer3d.testing.trial import CHANGED, MIXED, SAMPLES, Trial, require, require_json, require_same


def _require_records(records: Any, what: str) -> None:
    require(
        isinstance(records, list) and records and all(isinstance(r, Record) for r in records),
        f"{what} must give a list of fer3d.Record, and not an empty one.",
    )
    for record in records:
        names = (record.id, record.subject, record.label)
        require(all(isinstance(n, str) and n for n in names), f"{names}: names must be text.")
        require(isinstance(record.intensity, int | None), "an intensity is an int or None.")
        require(all(isinstance(f, Path) for f in record.files), "`files` is a tuple of Path.")
        require_json(record.options, "a record's options")
    name, count = Counter(record.id for record in records).most_common(1)[0]
    require(count == 1, f"{what} gives the id {name} {count} times.")


def _require_scans(scans: Sequence[Any], what: str) -> None:
    for scan in scans:
        require(isinstance(scan, Scan), f"{what} gave a {type(scan).__name__}, not a fer3d.Scan.")
        require_well_formed(scan)


def _few(records: Sequence[Record]) -> list[Record]:
    """The first, the middle and the last by id."""
    ordered = sorted(records, key=lambda record: record.id)
    return [ordered[k * (len(ordered) - 1) // (SAMPLES - 1)] for k in range(SAMPLES) if ordered]


@dataclass
class DatasetTrial(Trial[Dataset]):
    def samples(self) -> list[Any]:
        return []

    def compute(self, samples: Any) -> Any:
        # Runs list records in one process and load them in another.
        records = self.fresh().records()
        _require_records(records, "records()")
        dataset = self.fresh()
        return sorted(records, key=lambda r: r.id), [dataset.load(r) for r in _few(records)]

    def types(self, results: Any) -> None:
        _require_scans(results[1], "load()")

    def checks(self) -> dict[str, Callable[[Any], None]]:
        return {**super().checks(), "batch": self._batch, "keys": self._keys}

    def _batch(self, results: Any) -> None:
        records, scans = results
        dataset = self.fresh()
        require_same(scans[::-1], [dataset.load(r) for r in reversed(_few(records))], MIXED)

    def _keys(self, results: Any) -> None:
        records, scans = results
        advice = "load() may use only a record's `files` and `options`, which make the scan's key."
        for record, scan in zip(_few(records), scans, strict=True):
            try:
                blind = self.fresh().load(replace(record, id="?", subject="?", label="?"))
            except Exception:
                blind = None
            require_same(scan, blind, advice)


@dataclass
class AugmenterTrial(Trial[Augmenter]):
    source: FromScans

    def samples(self) -> list[Any]:
        """Records, and a place for the scans of those that turn out to be parents."""
        return [copy.deepcopy(list(self.source.records)), {}]

    def compute(self, samples: Any) -> Any:
        records, scans = samples
        recipes = self.fresh().recipes(records, 0)
        _require_records(recipes, "recipes()")
        self._require_given(recipes, records)
        scans |= {p: self.source.item(p) for recipe in _few(recipes) for p in recipe.parents}
        parents = [[scans[parent] for parent in recipe.parents] for recipe in _few(recipes)]
        return recipes, self.fresh().build_batch(parents, [r.options for r in _few(recipes)])

    def types(self, results: Any) -> None:
        recipes, scans = results
        for recipe in recipes:
            made = recipe.parents and isinstance(recipe.maker, type(self.component))
            require(made, f"{recipe.id} has no parents or no maker. Make it with self.recipe.")
        require(len(scans) == SAMPLES, f"it built {len(scans)} scans for {SAMPLES} recipes.")
        _require_scans(scans, "build()")

    def inputs_unchanged(self, given: Any) -> None:
        records, scans = given
        require_same(self.source.records, records, CHANGED)
        require_same([*map(self.source.item, scans)], [*scans.values()], CHANGED, rounding=0)

    def checks(self) -> dict[str, Callable[[Any], None]]:
        return {**super().checks(), "batch": self._batch, "leakage": self._leakage}

    def _batch(self, results: Any) -> None:
        recipes, scans = results
        augmenter = self.fresh()
        alone = [
            augmenter.build([self.source.item(parent) for parent in r.parents], **r.options)
            for r in reversed(_few(recipes))
        ]
        require_same(scans, alone[::-1], MIXED)

    def _leakage(self, results: Any) -> None:
        """One instance serves all folds, and must carry nothing from one to the next."""
        augmenter, known = self.fresh(), dict[str, Record]()
        for held_out in (record.subject for record in _few(self.source.records)):
            train = [record for record in self.source.records if record.subject != held_out]
            recipes = augmenter.recipes(train, 0)
            self._require_given(recipes, train)
            earlier = "a fold's recipes depend on the folds before it."
            require_same(recipes, self.fresh().recipes(train, 0), earlier)
            for recipe in recipes:
                twice = f"{recipe.id} names two different recipes. Make them with self.recipe."
                require_same(known.setdefault(recipe.id, recipe), recipe, twice)

    def _require_given(self, recipes: Sequence[Record], records: Sequence[Record]) -> None:
        given = {record.id for record in records}
        for recipe in recipes:
            strangers = [parent.id for parent in recipe.parents if parent.id not in given]
            require(not strangers, f"{recipe.id} is made from {strangers}, which it wasn't given.")


def _mixing(records: Sequence[Record]) -> list[Record]:
    """Stands in for augmenters, with recipes that each have a second subject as a parent."""
    pairs = zip(records, reversed(records), strict=True)
    recipes = [replace(a, id=f"{a.id}+{b.id}", parents=(a, b)) for a, b in pairs if not a.support]
    return [*records, *recipes]


@dataclass
class ProtocolTrial(Trial[Protocol]):
    records: Sequence[Record]

    def samples(self) -> list[Any]:
        return copy.deepcopy(list(self.records))

    def compute(self, samples: Any) -> Any:
        protocol = self.fresh()
        return protocol.splits(protocol.select(samples), _mixing, 0)

    def types(self, results: Any) -> None:
        require(
            isinstance(results, list) and results and all(isinstance(s, Split) for s in results),
            "splits() must give a list of fer3d.Split, and not an empty one.",
        )
        for split in results:
            _require_records(list(split.train), "a training side")
            _require_records([r for r in split.test if not r.support], "a test side")
        numbers = {(split.repeat, split.fold) for split in results}
        require(len(numbers) == len(results), "each split needs its own `repeat` and `fold`.")

    def checks(self) -> dict[str, Callable[[Any], None]]:
        checks = {**super().checks(), "augmentation": self._augmentation}
        return checks if self.component.leaky else {**checks, "leakage": self._leakage}

    def _augmentation(self, results: Any) -> None:
        for split in results:
            augmented = any(record.parents for record in split.train)
            require(augmented, f"fold {split.fold} doesn't pass its training side to `augment`.")
            supported = any(record.support for record in split.train)
            require(supported, f"fold {split.fold} drops its training subjects' support records.")

    def _leakage(self, results: Any) -> None:
        for split in results:
            trained = {subject for record in split.train for subject in record.subjects}
            tested = {subject for r in split.test if not r.support for subject in r.subjects}
            require(
                trained.isdisjoint(tested),
                f"fold {split.fold} has {min(trained & tested, default='')} on both sides, as a "
                "scan or as a recipe's parent. Split by subject, then augment the training side.",
            )
            if self.component.scans_alone:
                built = any(record.parents for record in split.test)
                require(not built, f"fold {split.fold} tests on recipes.")
