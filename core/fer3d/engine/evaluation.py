"""Taking experiments through the three stages, so that whatever they share is done once."""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from fer3d.components.fitted import Fitted
from fer3d.data.records import Record, Split
from fer3d.digests import digest
from fer3d.engine.extracting import Link, chain, extract
from fer3d.engine.fitting import Features, Fit, FitTask
from fer3d.engine.preparing import Prepared, prepare, sources
from fer3d.engine.splitting import check_splits, classes_of, without
from fer3d.engine.store import Store
from fer3d.engine.workers import Workers
from fer3d.errors import UserError
from fer3d.experiment.experiment import Experiment
from fer3d.experiment.pipeline import CLASSIFIER, as_table

log = logging.getLogger("fer3d")


@dataclass(eq=False)
class Job:
    """An experiment's pipeline on some splits, and what the stages have found out so far."""

    experiment: Experiment
    splits: Sequence[Split]
    keys: Mapping[Record, str] = field(default_factory=dict)
    #: What preparing noted of each record's scan, or of its first parent's.
    notes: dict[Record, Mapping[str, str]] = field(default_factory=dict)
    features: dict[str, Features] = field(default_factory=dict)
    #: The fault of each scan that was left out, by its id.
    skipped: dict[str, str] = field(default_factory=dict)

    @cached_property
    def flags(self) -> dict[str, bool]:
        return self.experiment.flags

    def records(self) -> list[Record]:
        return list(dict.fromkeys(r for split in self.splits for r in (*split.train, *split.test)))

    def leave_out(self, faults: Mapping[Record, str]) -> None:
        found = {r: faults[r] for r in (*self.records(), *sources(self.records())) if r in faults}
        if not found:
            return
        lines = "\n".join(dict.fromkeys(found.values()))
        if not self.experiment.skip_faulty:
            raise UserError(
                f"{lines}\nScans that can't be used: {len(found)}. Fix them, or leave them out "
                "with --set skip_faulty=true."
            )
        log.warning(f"{lines}\nScans left out: {len(found)}.")
        self.skipped |= {record.id: why for record, why in found.items()}
        self.splits = without(
            self.splits, lambda r: not found.keys().isdisjoint([r, *sources([r])])
        )
        if not self.splits:
            raise UserError(f"no test scan can be used. The first: {lines.splitlines()[0]}")
        check_splits(self.experiment, self.splits)


@dataclass(eq=False)
class FittedFold:
    job: Job
    split: Split
    classes: tuple[str, ...]
    features: dict[str, Features]
    #: Each fitted step, by its place in the pipeline.
    fits: dict[str, Fit] = field(default_factory=dict)

    def scores(self) -> np.ndarray:
        keys = [self.job.keys[record] for record in self.split.test]
        vectors = self.fits[CLASSIFIER].features.view(keys)
        if any(vector.values.shape != (len(self.classes),) for vector in vectors):
            raise UserError(
                f"classifier {self.job.experiment.pipeline.classifier.name} must give a score for "
                f"each of the {len(self.classes)} classes. Fix the plugin."
            )
        return np.array([vector.values for vector in vectors]).reshape(-1, len(self.classes))


def compute_features(jobs: Sequence[Job], store: Store, workers: Workers) -> None:
    """Run the per-scan stages. All unreadable scans are reported before any feature is computed."""
    alike = defaultdict(list)
    for job in jobs:
        preparation = job.experiment.pipeline.preparation
        steps = (preparation.landmarker, *preparation.steps)
        alike[digest(preparation.landmarks, [as_table(step) for step in steps])].append(job)
    stages = []
    for group in alike.values():
        records = sources(record for job in group for record in job.records())
        prepared = prepare(group[0].experiment.pipeline.preparation, records, store, workers)
        for job in group:
            _refuse_copies(job, prepared)
            job.leave_out(prepared.faults)
            job.keys = prepared.keys(job.records(), store)
            job.notes = {r: prepared.entries[sources([r])[0]].notes for r in job.records()}
        stages.append((group, prepared))
    for group, prepared in stages:
        _extract(group, prepared, store, workers)


def _refuse_copies(job: Job, prepared: Prepared) -> None:
    first: dict[str, Record] = {}
    copies = []
    for record in sources(job.records()):
        if not record.derived and record in prepared.entries:
            other = first.setdefault(prepared.entries[record].notes["shape"], record)
            if other.subject != record.subject:
                copies.append(
                    f"{other.id} (subject {other.subject}) and {record.id} (subject "
                    f"{record.subject}) are the same scan, which could stand on both sides of a "
                    "split. Remove one."
                )
    if copies:
        raise UserError("\n".join([*copies, *prepared.faults.values()]))


def _extract(jobs: Sequence[Job], prepared: Prepared, store: Store, workers: Workers) -> None:
    wanted: dict[Link, dict[str, Record]] = defaultdict(dict)
    links = {}
    for job in jobs:
        for name, stream in job.experiment.pipeline.streams.items():
            link = links[job, name] = chain(stream.per_scan, store)
            wanted[link] |= {key: record for record, key in job.keys.items()}
    stored, faults = extract(wanted, prepared, workers)
    for (job, name), link in links.items():
        job.features[name] = Features(link.shelf.folder.name, link.step.gives, stored[link.shelf])
    for job in jobs:
        job.leave_out({r: faults[key].told_of(r) for r, key in job.keys.items() if key in faults})


def fit_folds(jobs: Sequence[Job], store: Store, workers: Workers) -> list[list[FittedFold]]:
    """Fit every split of every job: the streams' steps a depth at a time, then the classifiers."""
    by_job = []
    for job in jobs:
        classes = classes_of(job.splits)
        by_job.append([FittedFold(job, split, classes, dict(job.features)) for split in job.splits])
    folds = [fold for group in by_job for fold in group]
    streams = [
        (fold, name, stream.fitted)
        for fold in folds
        for name, stream in fold.job.experiment.pipeline.streams.items()
    ]
    for depth in range(max(len(fitted) for _, _, fitted in streams)):
        wave = [
            (fold, name, fitted[depth]) for fold, name, fitted in streams if depth < len(fitted)
        ]
        fits = _fit([(f, step, {"": f.features[name]}) for f, name, step in wave], store, workers)
        for (fold, name, _), fit in zip(wave, fits, strict=True):
            fold.features[name], fold.fits[f"{name}.{depth}"] = fit.features, fit
    last = [(fold, fold.job.experiment.pipeline.classifier, fold.features) for fold in folds]
    for fold, fit in zip(folds, _fit(last, store, workers), strict=True):
        fold.fits[CLASSIFIER] = fit
    return by_job


def _fit(
    requests: Sequence[tuple[FittedFold, Fitted, dict[str, Features]]],
    store: Store,
    workers: Workers,
) -> list[Fit]:
    tasks: dict[str, FitTask] = {}
    names = []
    for fold, step, inputs in requests:
        keys, split = fold.job.keys, fold.split
        seed = fold.job.experiment.seed if step.random else 0
        train = {record: keys[record] for record in split.train}
        training_set = [
            (k, r.label, r.intensity, r.support, r.subject, sorted(r.subjects))
            for r, k in train.items()
        ]
        origins = [(name, features.origin) for name, features in inputs.items()]
        shelf = store.step_shelf(step, origins, digest(training_set), fold.classes, seed)
        empty = {name: replace(features, entries={}) for name, features in inputs.items()}
        names.append(shelf.folder.name)
        task = tasks.setdefault(
            names[-1], FitTask(step, shelf, empty, train, fold.classes, seed, {})
        )
        applied = split.test if step.kind == CLASSIFIER else (*split.train, *split.test)
        task.wanted.update({keys[record]: record.id for record in applied})
        for name, features in inputs.items():
            needed = {
                key: features.entries[key]
                for key in (*train.values(), *(keys[r] for r in split.test))
            }
            task.inputs[name] = replace(features, entries={**task.inputs[name].entries, **needed})
    fits = {name: fit for name, task in tasks.items() if (fit := task.stored())}
    missing = {name: task for name, task in tasks.items() if name not in fits}
    stage = f"Fitting {', '.join(sorted({task.step.name for task in missing.values()}))}"
    fits |= zip(missing, workers.map(stage, list(missing.values())), strict=True)
    return [fits[name] for name in names]
