"""Running a study's rows, each an experiment with fixed settings.

A row is never read back from its folder. The store, whose keys cover data, settings and code, is
what makes a finished row quick to run again, so a resumed study can't be stale.
"""

import logging
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd

from fer3d import Experiment, Record, Result, StudyRequest, UserError, file_digest
from fer3d_plugins.reports.exhibits import Table, scored
from fer3d_plugins.studies.folder import ROWS, study_folder

log = logging.getLogger("fer3d")


@dataclass(frozen=True)
class Rows:
    folder: Path
    results: dict[str, Result] = field(default_factory=dict)
    #: Why each of the other rows could not run.
    faults: dict[str, str] = field(default_factory=dict)

    def scores(self, name: str) -> dict[str, float]:
        if name in self.results:
            return scored(self.results[name].predictions)
        return dict.fromkeys(("accuracy", "ci95_low", "ci95_high"), float("nan"))

    def mean_recall(self, name: str) -> float:
        return self.results[name].metrics["mean_recall"] if name in self.results else float("nan")

    def not_run(self) -> list[Table]:
        by_reason = defaultdict(list)
        for name, fault in self.faults.items():
            by_reason[" ".join(fault.split())].append(name)
        rows = [(len(names), _some(names), reason) for reason, names in by_reason.items()]
        data = pd.DataFrame(rows, columns=["count", "rows", "reason"])
        notes = ["A figure none of whose rows ran is left out."]
        return [Table(name="not_run", title="Not run", data=data, notes=notes)] if rows else []


def _some(names: list[str]) -> str:
    """Rows named STEM-LEVEL, with each stem once."""
    levels = defaultdict(list)
    for name in names:
        stem, _, level = name.rpartition("-")
        levels[stem.replace("+", " + ")].append(level)
    return "; ".join(f"{stem} ({', '.join(some)})" for stem, some in levels.items())


@contextmanager
def run_rows(experiments: Mapping[str, Experiment], request: StudyRequest) -> Iterator[Rows]:
    """Run each into the folder of its name. If the first fails, the fault is the whole study's."""
    first = next(iter(experiments.values()))
    identity = [_data_identity(first), {n: one.to_table() for n, one in experiments.items()}]
    unready: dict[str, UserError] = {}
    with study_folder(request.out, identity, request.overwrite) as folder, _warning_once():
        rows = Rows(folder)
        for number, (name, experiment) in enumerate(experiments.items(), start=1):
            named = replace(experiment, name=f"{experiment.name} {name}"[:200])
            try:
                _make_ready(named, unready)
                log.info(f"Row {number} of {len(experiments)}: {name}")
                rows.results[name] = request.runner.run(named, folder / ROWS / name, overwrite=True)
            except UserError as error:
                if experiment is first:
                    raise
                log.warning(f"Not run: {error}")
                rows.faults[name] = str(error)
        yield rows


def _make_ready(experiment: Experiment, unready: dict[str, UserError]) -> None:
    """Weights that can't be had are asked for once, and not once a row."""
    for component in experiment.components():
        if (key := repr(component)) in unready:
            raise unready[key]
        try:
            component.prepare()
        except UserError as error:
            unready[key] = error
            raise


def _data_identity(experiment: Experiment) -> list[Any]:
    def digests(record: Record) -> list[str] | None:
        with suppress(OSError):  # The first row reports it, beside any other faults.
            return [file_digest(file) for file in record.files]
        return None

    return [
        (record.id, record.subject, record.label, record.intensity, digests(record))
        for dataset in (experiment.dataset, experiment.test_dataset)
        if dataset is not None
        for record in sorted(dataset.records(), key=lambda record: record.id)
    ]


@contextmanager
def _warning_once() -> Iterator[None]:
    said: set[str] = set()

    def is_new(record: logging.LogRecord) -> bool:
        repeated = record.levelno == logging.WARNING and record.getMessage() in said
        said.add(record.getMessage())
        return not repeated

    log.addFilter(is_new)
    try:
        yield
    finally:
        log.removeFilter(is_new)
