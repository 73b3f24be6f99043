"""Running a component's checks in one worker process, and repeating its work in another."""

import copy
import logging
import pickle
import sys
import traceback
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from fer3d.catalog import KINDS, Catalog, checked_class
from fer3d.components.base import Component
from fer3d.components.sources import Dataset
from fer3d.engine.workers import Task, Work, Workers
from fer3d.errors import UserError, invalid
from fer3d.importing import LOCAL
from fer3d.testing.cases import cases
from fer3d.testing.targets import find_target
from fer3d.testing.trial import Breach, Trial, plain, require_same


@dataclass
class Report:
    """What the checks found for one component."""

    name: str
    passed: list[str] = field(default_factory=list)
    #: The cause of each failure, by the check's name.
    failures: dict[str, str] = field(default_factory=dict)
    #: Why it could not be checked, if it couldn't.
    skipped: str = ""

    def __str__(self) -> str:
        if self.failures:
            causes = (f"\n    {check}: {cause}" for check, cause in self.failures.items())
            return f"FAILED  {self.name}{''.join(causes)}"
        if self.skipped:
            return f"skipped {self.name}: {self.skipped}"
        return f"passed  {self.name}: {', '.join(dict.fromkeys(self.passed))}"

    @contextmanager
    def checking(self, check: str, samples: str = "") -> Iterator[None]:
        """Record the block as a check that passes unless it raises."""
        try:
            yield
        except (Exception, SystemExit) as error:
            cause = str(error) if isinstance(error, Breach | UserError) else _located(error)
            self.failures.setdefault(check, f"given {samples}, {cause}" if samples else cause)
        else:
            self.passed.append(check)


def _located(error: BaseException) -> str:
    """The error, and the last line on its way that belongs to the plugin."""
    core = str(Path(__file__).parents[1])
    frames = traceback.extract_tb(error.__traceback__)
    outside = [f for f in frames if not f.filename.startswith((core, sys.base_prefix, "<"))]
    frame = ([f for f in outside if "-packages" not in f.filename] or outside or frames)[-1]
    return f"{type(error).__name__}: {error} ({frame.filename}, line {frame.lineno})"


@dataclass(frozen=True)
class Examine(Task[tuple[Report, int, Any]]):
    """Checks the first trial whose samples are accepted. Gives its number and its results."""

    trials: Sequence[Trial]
    report: Report

    def run(self, work: Work) -> tuple[Report, int, Any]:
        report = self.report
        for number, trial in enumerate(self.trials):
            attempt, refused = Report(report.name), False
            with attempt.checking("types", trial.label):
                try:
                    given = trial.samples()
                    results = trial.compute(given)
                except UserError:
                    refused = True
                    raise
                trial.types(results)
            if not attempt.failures:
                break
            if not refused or number + 1 == len(self.trials):
                return replace(report, failures=attempt.failures | report.failures), 0, None
        report.passed.append("types")
        with report.checking("inputs unchanged", trial.label):
            trial.inputs_unchanged(given)
        kept = plain(results)
        for name, check in trial.checks().items():
            with report.checking(name, trial.label):
                check(results)
        return report, number, kept


@dataclass(frozen=True)
class Repeat(Task[Any]):
    trial: Trial

    def run(self, work: Work) -> Any:
        return plain(self.trial.compute(self.trial.samples()))


class Checker(ExitStack):
    """Checks components on two worker processes, which they share. Use it in a `with` block."""

    def __init__(self, catalog: Catalog | None = None) -> None:
        super().__init__()
        self.catalog = catalog or Catalog()
        log = logging.getLogger("fer3d")
        self.callback(log.setLevel, log.level)
        log.setLevel(logging.WARNING)  # Each task would say how long it took.
        self._workers = [self.enter_context(Workers(1)) for _ in range(2)]
        for workers in self._workers:
            workers.begin(self.catalog)

    def check(
        self, component: type[Component], parameters: Mapping[str, Any] | None = None
    ) -> Report:
        """Check a component with its `check_with` parameters, and `parameters` over those."""
        report = Report(f"{component.kind} {getattr(component, 'name', component.__name__)}")
        with report.checking("declaration"):
            checked_class(component, KINDS[component.kind])
            if component.name in self.catalog.names(component.kind):
                owner = self.catalog.find(component.kind, component.name)
                if owner.__qualname__ != component.__qualname__:
                    raise Breach(f"its name is taken by {owner.__module__}.{owner.__qualname__}.")
        if report.failures:
            return report
        given = {**component.check_with, **(parameters or {})}
        with report.checking("parameters"):
            built = self._ready(component, given, report)
        if report.failures or report.skipped:
            return report
        with report.checking("worker"):
            pickle.dumps(built)
            for trials in cases(built, self.catalog):
                if not trials:
                    report.skipped = "no installed component gives what it takes."
                    break
                report = self._run(trials, report)
        return report

    def _ready(self, component: type[Component], given: dict[str, Any], report: Report) -> Any:
        try:
            built = component.model_validate(given)
        except ValidationError as error:
            if any(finding["type"] != "missing" for finding in error.errors()):
                raise invalid(error, component) from error
            missing = ", ".join(str(finding["loc"][0]) for finding in error.errors())
            report.skipped = f"it needs {missing}. Give that in its `check_with`, or with --set."
            return None
        try:
            built.prepare()
            if isinstance(built, Dataset) and built.path is None:
                copy.deepcopy(built).records()
        except UserError as error:
            report.skipped = str(error).removeprefix(f"{report.name}: ")
        return built

    def _run(self, trials: Sequence[Trial], report: Report) -> Report:
        examiner, repeater = self._workers
        [(found, number, results)] = examiner.map(report.name, [Examine(trials, report)])
        report.passed, report.failures = found.passed, found.failures
        if not report.failures:
            [repeated] = repeater.map(report.name, [Repeat(trials[number])])
            advice = "another process got other results. Don't rely on hash(), set order or time."
            require_same(results, repeated, advice)
        return report


def check_target(
    target: str | Path | None, parameters: Mapping[str, Any] | None = None
) -> Iterator[Report]:
    """A report for each component of the target, and for each of its plugins that won't load."""
    catalog, offers, broken = find_target(target)
    if not offers and not broken:
        raise UserError(
            f"{target or 'this plugin'} has no component, so there is nothing to check."
        )
    for key in parameters or ():
        if not any(key in offer.component.model_fields for offer in offers):
            raise UserError(f"{key}: no component here has this parameter. See fer3d list.")
    for plugin, why in broken.items():
        yield Report(f"plugin {plugin}", failures={"loading": why})
    with Checker(catalog) as checker:
        for component, _ in offers:
            own = {k: v for k, v in (parameters or {}).items() if k in component.model_fields}
            yield checker.check(component, own)


def check_component(component: Component | type[Component]) -> None:
    """Raise `AssertionError` unless this class, or this instance, passes every check."""
    cls = component if isinstance(component, type) else type(component)
    given = {} if isinstance(component, type) else component.model_dump(exclude_unset=True)
    files = [sys.modules[cls.__module__].__file__ or ""] if cls.__module__.startswith(LOCAL) else []
    with Checker(Catalog(files)) as checker:
        _assert_passed([checker.check(cls, given)])


def check_plugin(target: str | Path, **parameters: Any) -> None:
    """The same for all that `fer3d plugin check TARGET` checks. Nothing may be skipped."""
    _assert_passed(check_target(target, parameters))


def _assert_passed(reports: Iterable[Report]) -> None:
    if bad := [str(report) for report in reports if report.failures or report.skipped]:
        raise AssertionError("\n".join(bad))
