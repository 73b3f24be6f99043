"""The third stage: fit a step on a training set, and apply it to that fold's scans."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock

from fer3d.components.fitted import Classifier, Fitted
from fer3d.components.training import Training
from fer3d.data.item import Item
from fer3d.data.records import Record
from fer3d.engine import steps
from fer3d.engine.preparing import batches
from fer3d.engine.shards import Entry, Row, Shelf, View, content_key
from fer3d.engine.workers import Task, Work
from fer3d.errors import naming
from fer3d.files import write_atomically

STATE = "state"
BATCH = 64


@dataclass(frozen=True)
class Features:
    """A step's stored results by scan key, and a key that names what made them."""

    origin: str
    item_type: type[Item]
    entries: Mapping[str, Entry]

    def view(self, keys: Sequence[str]) -> View:
        return View(self.item_type, [self.entries[key] for key in keys])


@dataclass(frozen=True)
class Joined(Sequence[Any]):
    """Each scan's items from all streams, by the streams' names."""

    views: Mapping[str, View]

    def __len__(self) -> int:
        return len(next(iter(self.views.values())))

    def __getitem__(self, index: Any) -> Any:
        items = {name: view[index] for name, view in self.views.items()}
        return Joined(items) if isinstance(index, slice) else items


@dataclass(frozen=True)
class Fit:
    state: Entry
    features: Features


@dataclass(frozen=True)
class FitTask(Task[Fit]):
    step: Fitted
    shelf: Shelf
    inputs: dict[str, Features]
    #: The training side's records, with their keys.
    train: Mapping[Record, str]
    classes: tuple[str, ...]
    seed: int
    #: The scans to transform: a name for each key. Test labels never get this far.
    wanted: dict[str, str]

    @property
    def _progress_file(self) -> Path:
        return self.shelf.folder / "progress"

    def stored(self) -> Fit | None:
        """The result, if all of it is in the store."""
        state = self.shelf.find([STATE]).get(STATE)
        fit = state and self._with_results(state, {})
        return fit if fit and len(fit.features.entries) == len(self.wanted) else None

    def _with_results(self, state: Entry, new: Mapping[str, Entry]) -> Fit:
        # Results are keyed by the state too: a refit on a GPU need not give the same one.
        mark = state.notes["content"]
        names = {f"{key}-{mark[:12]}": key for key in self.wanted}
        found = {**self.shelf.find(names.keys() - new.keys()), **new}
        entries = {names[name]: entry for name, entry in found.items()}
        return Fit(state, Features(f"{self.shelf.folder.name}-{mark}", self.step.gives, entries))

    def run(self, work: Work) -> Fit:
        with naming(steps.label(self.step)), FileLock(self.shelf.folder / "lock"):
            state = self.shelf.find([STATE]).get(STATE) or self._fit(work)
            step = self.step.with_state(state.read())
            stored = self._with_results(state, {}).features.entries
            mark = state.notes["content"][:12]
            new = {f"{key}-{mark}": entry for key, entry in stored.items()}
            # Whole batches, so that a resumed run rounds as an unbroken one does.
            for keys in batches(list(self.wanted), BATCH):
                if all(key in stored for key in keys):
                    continue
                items = steps.transform(step, list(self._items(keys)), work)
                new |= self.shelf.write(
                    Row(f"{key}-{mark}", self.wanted[key], item.to_arrays())
                    for key, item in zip(keys, items, strict=True)
                )
            return self._with_results(state, new)

    def _items(self, keys: Sequence[str]) -> Sequence[Any]:
        views = {name: features.view(keys) for name, features in self.inputs.items()}
        return Joined(views) if isinstance(self.step, Classifier) else views[""]

    def _fit(self, work: Work) -> Entry:
        last_report = time.monotonic()

        def report(done: float, total: float) -> None:
            nonlocal last_report
            if time.monotonic() - last_report > 1:
                last_report = time.monotonic()
                write_atomically(self._progress_file, str(min(1.0, done / total)))

        records = [record for record in self.train if not record.support]
        support = [record for record in self.train if record.support]
        checkpoint = self.shelf.folder / "checkpoint"
        training = Training(
            items=self._items([self.train[record] for record in records]),
            records=records,
            classes=self.classes,
            seed=self.seed,
            support_items=self._items([self.train[record] for record in support]),
            support_records=support,
            checkpoint=checkpoint,
            progress=report,
        )
        step = self.step.with_state({})
        with work.timing(steps.label(step)):
            step.fit(training)
        arrays = steps.learnt_arrays(step)
        notes = {"content": content_key(arrays), "curves": training.curves}
        state = self.shelf.write([Row(STATE, "the training set", arrays, notes)])[STATE]
        checkpoint.unlink(missing_ok=True)
        self._progress_file.unlink(missing_ok=True)
        return state

    def fraction_done(self) -> float:
        try:
            return float(self._progress_file.read_text())
        except (OSError, ValueError):
            return 0.0
