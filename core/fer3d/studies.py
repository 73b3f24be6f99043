"""Studies of several runs. Plugins make them; this is how to ask for one."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from fer3d.catalog import Catalog
from fer3d.components.base import Device
from fer3d.experiment.experiment import Experiment, ExperimentSource, load_experiment
from fer3d.results.result import Result, load_result
from fer3d.runner import Runner


@dataclass(frozen=True)
class Study:
    #: The numbers behind each table and figure, by the name of its files.
    tables: Mapping[str, pd.DataFrame]
    #: What the command prints, with the caveats that belong to those numbers.
    text: str
    folder: Path | None


@dataclass(frozen=True)
class StudyRequest:
    """How a study is to load and run its experiments, and where its files go."""

    runner: Runner
    out: Path
    overwrite: bool
    dataset: str | None
    data: str | Path | None
    settings: Mapping[str, Any]
    plugins: Sequence[str | Path]

    def load(
        self, source: ExperimentSource, settings: Mapping[str, Any] | None = None
    ) -> Experiment:
        """The experiment with the user's dataset and settings, and then the study's own."""
        return load_experiment(
            source,
            dataset=self.dataset,
            data=self.data,
            settings={**self.settings, **(settings or {})},
            plugins=self.plugins,
        )


def compare(
    *runs: Result | str | Path,
    paired: bool = True,
    out: str | Path | None = None,
    overwrite: bool = False,
) -> Study:
    """What `fer3d compare` does: a table of the runs, and a paired test of each two."""
    return Catalog().ask(
        "compare",
        results=[run if isinstance(run, Result) else load_result(run) for run in runs],
        paired=paired,
        out=None if out is None else Path(out),
        overwrite=overwrite,
    )


def reproduce(
    paper: str,
    *,
    out: str | Path,
    quick: bool = False,
    dataset: str | None = None,
    data: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
    plugins: Iterable[str | Path] = (),
    overwrite: bool = False,
    jobs: int | None = None,
    device: Device = "auto",
    cluster: str | None = None,
) -> Study:
    """What `fer3d reproduce` does: a paper's tables and figures, on a dataset of your choice."""
    with Runner(jobs=jobs, device=device, cluster=cluster) as runner:
        files = list(plugins)
        request = StudyRequest(runner, Path(out), overwrite, dataset, data, settings or {}, files)
        return Catalog(files).ask("reproduce", paper=paper, quick=quick, request=request)


def robustness(
    experiment: ExperimentSource,
    *,
    out: str | Path,
    levels: Mapping[str, Sequence[float]] | None = None,
    dataset: str | None = None,
    data: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
    plugins: Iterable[str | Path] = (),
    overwrite: bool = False,
    jobs: int | None = None,
    device: Device = "auto",
    cluster: str | None = None,
) -> Study:
    """What `fer3d robustness` does. `levels` maps "AUGMENTER.PARAMETER" to the values to try."""
    with Runner(jobs=jobs, device=device, cluster=cluster) as runner:
        files = list(plugins)
        request = StudyRequest(runner, Path(out), overwrite, dataset, data, settings or {}, files)
        return Catalog(files).ask(
            "robustness", experiment=experiment, levels=levels, request=request
        )
