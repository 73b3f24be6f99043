"""The first stage: read each scan, give it landmarks, preprocess it and store it."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, Self, TypeVar

import numpy as np

from fer3d.components.sources import Augmenter, Dataset
from fer3d.data.records import Record
from fer3d.data.scan import Landmarks, Scan
from fer3d.digests import digest
from fer3d.engine import steps
from fer3d.engine.shards import Entry, Row, Shelf, content_key, file_checksum
from fer3d.engine.store import Store
from fer3d.engine.workers import Task, Work, Workers
from fer3d.errors import RunError, UserError
from fer3d.experiment.pipeline import Preparation

T = TypeVar("T")
BATCH = 16


def batches(items: Sequence[T], size: int = BATCH) -> Iterator[Sequence[T]]:
    return (items[start : start + size] for start in range(0, len(items), size))


def is_built_late(record: Record) -> bool:
    """Whether it is a recipe made from preprocessed scans, of which only features are stored."""
    return isinstance(record.maker, Augmenter) and not record.maker.before_preprocessing


def sources(records: Iterable[Record]) -> list[Record]:
    """The records that must be preprocessed for these to be built."""
    return list(
        dict.fromkeys(
            source
            for record in records
            for source in (sources(record.parents) if is_built_late(record) else [record])
        )
    )


def raw_scan(record: Record) -> Scan:
    return _raw_and_original(record)[0]


def _raw_and_original(record: Record) -> tuple[Scan, Scan]:
    """The record's scan, and the dataset's scan that it comes from by first parents."""
    if isinstance(record.maker, Dataset):
        scan = record.maker.load(record)
        return scan, scan
    assert record.maker is not None
    parents, originals = zip(*map(_raw_and_original, record.parents), strict=True)
    return record.maker.build(list(parents), **record.options), originals[0]


@dataclass(frozen=True)
class Fault:
    """Why a scan can't be used. Scans with the same contents are worked on once, and share it."""

    scan: str
    text: str

    @classmethod
    def of(cls, record: Record, error: Exception) -> Self:
        if isinstance(error, OSError):
            text = f"{error.filename or record.id}: {error.strerror or error}. Check that file."
        elif any(file.name in str(error) for file in record.files):
            text = str(error)
        else:
            text = f"{_place(record)}: {error}"
        return cls(record.id, text)

    def told_of(self, record: Record) -> str:
        return self.text if record.id == self.scan else f"{_place(record)}: a copy of {self.text}"


def _place(record: Record) -> object:
    return record.files[0] if record.files else record.id


def _shape_key(scan: Scan) -> str:
    """The same for a scan saved twice, in any format or vertex order."""
    columns = scan.vertices.T.astype(np.float32)
    return content_key(
        {axis: np.unique(values) for axis, values in zip("xyz", columns, strict=True)}
    )


@dataclass(frozen=True)
class PrepareTask(Task[dict[str, Entry | Fault]]):
    """Gives each key's entry, or the fault of its scan."""

    preparation: Preparation
    records: Mapping[str, Record]
    shelf: Shelf
    landmark_shelf: Shelf
    stored_landmarks: Mapping[str, Entry]

    def run(self, work: Work) -> dict[str, Entry | Fault]:
        rows, landmark_rows = [], []
        faults: dict[str, Entry | Fault] = {}

        def recall(key: str, find: Callable[[], Landmarks]) -> Landmarks:
            if key in self.stored_landmarks:
                return Landmarks.from_arrays(self.stored_landmarks[key].read())
            found = find()
            landmark_rows.append(Row(key, self.records[key].id, found.to_arrays()))
            return found

        for key, record in self.records.items():
            try:
                with work.timing("reading"):
                    raw, original = _raw_and_original(record)
                scan = steps.with_landmarks(raw, self.preparation, work, partial(recall, key))
                arrays = steps.preprocessed(scan, self.preparation, work).to_arrays()
            except RunError:
                raise
            except (UserError, OSError) as error:
                faults[key] = Fault.of(record, error)
                continue
            except Exception as error:
                error.add_note(f"It was raised for the scan {record.id}.")
                raise
            notes = {
                "content": content_key(arrays),
                "shape": _shape_key(original),
                "landmarks": scan.landmark_source,
            }
            rows.append(Row(key, record.id, arrays, notes))
        self.landmark_shelf.write(landmark_rows)
        return faults | self.shelf.write(rows)


def _making(record: Record, store: Store) -> tuple[str, Mapping[str, Any]]:
    assert record.maker is not None
    return store.key(record.maker), record.options


@dataclass(frozen=True)
class Prepared:
    """Preprocessed scans. Later steps are keyed by their content, however it was reached."""

    entries: Mapping[Record, Entry]
    faults: Mapping[Record, str]

    def keys(self, records: Iterable[Record], store: Store) -> dict[Record, str]:
        @cache
        def key(record: Record) -> str:
            if is_built_late(record):
                return digest(_making(record, store), [*map(key, record.parents)])
            return self.entries[record].notes["content"]

        return {record: key(record) for record in records}


def prepare(
    preparation: Preparation, records: Sequence[Record], store: Store, workers: Workers
) -> Prepared:
    """Preprocess those of `records` that the store lacks."""
    file_key = cache(file_checksum)
    faults = {}

    def source_key(record: Record) -> str:
        files = [(file.suffix.lower(), file_key(file)) for file in record.files]
        parents = [source_key(parent) for parent in record.parents]
        return digest(_making(record, store), files, parents)

    def readable_key(record: Record) -> str:
        try:
            return source_key(record)
        except OSError as error:
            faults[record] = Fault.of(record, error).text
            return ""

    with ThreadPoolExecutor(4) as threads:
        keys = {r: k for r, k in zip(records, threads.map(readable_key, records), strict=True) if k}
    landmark_shelf = store.step_shelf(preparation.landmarker, preparation.landmarks)
    shelf = store.shelf(
        "preprocessed",
        digest(landmark_shelf.folder.name, [store.key(step) for step in preparation.steps]),
        f"preprocessed by {', '.join(f'{step.name}({step})' for step in preparation.steps)}",
    )
    found: dict[str, Entry | Fault] = {**shelf.find(keys.values())}
    missing = {key: record for record, key in keys.items() if key not in found}
    landmarks = landmark_shelf.find(missing) if missing else {}
    tasks = [
        PrepareTask(
            preparation,
            {key: missing[key] for key in batch},
            shelf,
            landmark_shelf,
            {key: landmarks[key] for key in batch if key in landmarks},
        )
        for batch in batches(list(missing))
    ]
    for result in workers.map(f"Reading and preprocessing {len(missing):,} scans", tasks):
        found |= result
    entries = {}
    for record, key in keys.items():
        if isinstance(result_or_fault := found[key], Entry):
            entries[record] = result_or_fault
        else:
            faults[record] = result_or_fault.told_of(record)
    return Prepared(entries, faults)
