"""The second stage: each stream's representation and extractor, for scans and recipes."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import groupby
from typing import Any

from fer3d.components.per_scan import PerScan
from fer3d.components.sources import Augmenter
from fer3d.data.records import Record
from fer3d.data.scan import Scan
from fer3d.engine import steps
from fer3d.engine.preparing import Fault, Prepared, batches, is_built_late, sources
from fer3d.engine.shards import Entry, Row, Shelf
from fer3d.engine.store import Store
from fer3d.engine.workers import Task, Work, Workers
from fer3d.errors import RunError, UserError


@dataclass(frozen=True)
class Link:
    """A per-scan step, where its results go, and the link that feeds it."""

    step: PerScan = field(compare=False)
    shelf: Shelf
    before: "Link | None" = field(compare=False)


def chain(per_scan: Sequence[PerScan], store: Store) -> Link:
    """The last link of a stream's per-scan steps."""
    before = chain(per_scan[:-1], store) if len(per_scan) > 1 else None
    return Link(
        per_scan[-1], store.step_shelf(per_scan[-1], before and before.shelf.folder.name), before
    )


Stored = dict[Shelf, dict[str, Entry]]


@dataclass(frozen=True)
class ExtractTask(Task[tuple[Stored, dict[str, Fault]]]):
    """Gives the new entries, and the faults of scans by key."""

    links: Sequence[Link]
    records: Mapping[str, Record]
    scans: Mapping[Record, Entry]
    stored: Stored

    def run(self, work: Work) -> tuple[Stored, dict[str, Fault]]:
        try:
            return self._extract(list(self.records), work), {}
        except RunError:
            raise
        except UserError:
            pass
        # Take the scans one at a time, to find which are at fault.
        written: Stored = defaultdict(dict)
        faults = {}
        for key, record in self.records.items():
            try:
                for shelf, entries in self._extract([key], work).items():
                    written[shelf] |= entries
            except RunError:
                raise
            except UserError as error:
                faults[key] = Fault.of(record, error)
        return written, faults

    def _extract(self, keys: list[str], work: Work) -> Stored:
        written: Stored = {}

        @cache
        def results(link: Link | None) -> list[Any]:
            if link is None:
                return self._build([self.records[key] for key in keys], work)
            stored = self.stored.get(link.shelf, {})
            if all(key in stored for key in keys):
                return [link.step.gives.from_arrays(stored[key].read()) for key in keys]
            items = steps.apply(link.step, results(link.before), work)
            written[link.shelf] = link.shelf.write(
                Row(key, self.records[key].id, item.to_arrays())
                for key, item in zip(keys, items, strict=True)
                if link in self.links or not self.records[key].parents
            )
            return items

        try:
            for link in self.links:
                results(link)
        finally:
            results.cache_clear()  # It refers to itself, and would keep the batch in memory.
        return written

    def _build(self, records: Sequence[Record], work: Work) -> list[Scan]:
        read = cache(lambda record: Scan.from_arrays(self.scans[record].read()))

        def build(records: Sequence[Record]) -> list[Scan]:
            scans = []
            for maker, run in groupby(records, lambda r: r.maker if is_built_late(r) else None):
                group = list(run)
                if isinstance(maker, Augmenter):
                    parents = [build(recipe.parents) for recipe in group]
                    with work.timing(f"augmenter {maker.name}", len(group)):
                        scans += maker.build_batch(parents, [recipe.options for recipe in group])
                else:
                    scans += map(read, group)
            return scans

        try:
            return build(records)
        finally:
            read.cache_clear()


def extract(
    wanted: Mapping[Link, Mapping[str, Record]], prepared: Prepared, workers: Workers
) -> tuple[Stored, dict[str, Fault]]:
    """The entries of each link for its records, computing the missing ones; and faults by key."""
    stored: Stored = {link.shelf: link.shelf.find(records) for link, records in wanted.items()}
    lacking: dict[str, list[Link]] = defaultdict(list)
    records: dict[str, Record] = {}
    for link, by_key in wanted.items():
        missing = [key for key in by_key if key not in stored[link.shelf]]
        for key in missing:
            lacking[key].append(link)
            records[key] = by_key[key]
        if missing and link.before:
            stored.setdefault(link.before.shelf, {}).update(link.before.shelf.find(missing))

    def order(key: str) -> tuple[str, str]:
        # Recipes with the same last parent go together, so that an augmenter can share its set-up.
        record = records[key]
        return (record.parents[-1].id if record.parents else "", record.id)

    groups = defaultdict(list)
    for key in sorted(lacking, key=order):
        groups[tuple(lacking[key])].append(key)
    tasks = [
        ExtractTask(
            links,
            {key: records[key] for key in batch},
            {source: prepared.entries[source] for source in sources(records[k] for k in batch)},
            {shelf: {k: have[k] for k in batch if k in have} for shelf, have in stored.items()},
        )
        for links, keys in groups.items()
        for batch in batches(keys)
    ]
    faults: dict[str, Fault] = {}
    for written, faulty in workers.map(f"Computing features of {len(lacking):,} scans", tasks):
        faults |= faulty
        for shelf, entries in written.items():
            stored.setdefault(shelf, {}).update(entries)
    return stored, faults
