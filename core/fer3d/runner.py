"""Running experiments."""

import logging
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pandas as pd

from fer3d import sweeps
from fer3d.components.base import Device
from fer3d.engine.evaluation import Job, compute_features, fit_folds
from fer3d.engine.splitting import plan_splits
from fer3d.engine.store import Store
from fer3d.engine.workers import Workers
from fer3d.events import Fold, Run, announce
from fer3d.experiment.experiment import Experiment, ExperimentSource, load_experiment
from fer3d.results.folder import begin_writing, reserved
from fer3d.results.predictions import fold_result
from fer3d.results.result import Result, caveats
from fer3d.results.tables import write_table
from fer3d.tracking import Tracker

log = logging.getLogger("fer3d")


def plan(experiment: Experiment) -> list[Job]:
    """A job for the experiment, or for each variant, with every split checked. No scan is read."""
    jobs = [Job(variant, plan_splits(variant)) for variant in experiment.variants_or_self()]
    if experiment.variants:
        sweeps.inner_jobs([point for point, _ in experiment.variants], jobs)
    return jobs


class Runner(ExitStack):
    """Runs experiments on one pool of workers. Use it in a `with` block."""

    def __init__(
        self, *, jobs: int | None = None, device: Device = "auto", cluster: str | None = None
    ) -> None:
        super().__init__()
        self.device = device
        self.workers = self.enter_context(Workers(jobs, cluster))
        self.tracker = self.enter_context(Tracker())

    def run(
        self, experiment: Experiment, out: str | Path | None = None, overwrite: bool = False
    ) -> Result:
        start = time.monotonic()
        jobs = plan(experiment)
        for caveat in caveats(experiment.flags):
            log.warning(caveat)
        with reserved(out, experiment.to_table(), overwrite) as folder:
            experiment.make_ready(self.device)
            self.workers.begin(experiment.catalog)
            run = Run(experiment, folder)
            experiment.catalog.manager.register(self.tracker, "MLflow")
            try:
                with Store(c for job in jobs for c in job.experiment.components()) as store:
                    announce("run_started", run=run)
                    return self._run(run, jobs, store, start)
            except BaseException as error:
                announce("run_failed", run=run, error=error)
                raise
            finally:
                experiment.catalog.manager.unregister(self.tracker)

    def _run(self, run: Run, jobs: Sequence[Job], store: Store, start: float) -> Result:
        def evaluate(jobs: Sequence[Job]) -> list[list[Fold]]:
            fitted = fit_folds(jobs, store, self.workers)
            return [[fold_result(fold) for fold in folds] for folds in fitted]

        compute_features(jobs, store, self.workers)
        folds = evaluate(jobs)
        if not run.experiment.variants:
            begin_writing(run.folder, run.experiment.to_table())
            return self._finish(run, jobs[0], folds[0], start, {})
        points = [point for point, _ in run.experiment.variants]
        chosen, choices = sweeps.choose(points, jobs, folds, evaluate)
        begin_writing(run.folder, run.experiment.to_table())
        variants = []
        for number, (point, job) in enumerate(zip(points, jobs, strict=True)):
            variant = Run(job.experiment, run.folder / "variants" / f"{number:03d}", point, run)
            announce("run_started", run=variant)
            variants.append(self._finish(variant, job, folds[number], start, {"variant": point}))
        write_table(sweeps.variant_table(variants), run.folder / "sweep.csv")
        names = [variant.folder.relative_to(run.folder).as_posix() for variant in variants]
        return self._finish(run, jobs[0], chosen, start, {"variants": names, "choices": choices})

    def _finish(
        self, run: Run, job: Job, folds: Sequence[Fold], start: float, facts: Mapping[str, Any]
    ) -> Result:
        citations = (component.citations() for component in run.experiment.components())
        result = Result.write(
            run.folder,
            pd.concat([fold.predictions for fold in folds], ignore_index=True),
            run.experiment.to_table(),
            {
                "skipped": len(job.skipped),
                "faults": job.skipped,
                **facts,
                "wall_seconds": time.monotonic() - start,
                "seconds": self.workers.work.seconds,
                "computed": dict(self.workers.work.computed),
                "plugins": run.experiment.catalog.versions,
                "citations": list(dict.fromkeys(one for some in citations for one in some)),
            },
        )
        for fold in folds:
            announce("fold_finished", run=run, fold=fold)
        announce("run_finished", run=run, result=result)
        return result


def run(
    experiment: ExperimentSource,
    *,
    dataset: str | None = None,
    data: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
    plugins: Iterable[str | Path] = (),
    out: str | Path | None = None,
    overwrite: bool = False,
    jobs: int | None = None,
    device: Device = "auto",
    cluster: str | None = None,
) -> Result:
    """What `fer3d run` does. `settings` maps dotted keys to values, as `--set` does."""
    loaded = load_experiment(
        experiment, dataset=dataset, data=data, settings=settings, plugins=plugins
    )
    with Runner(jobs=jobs, device=device, cluster=cluster) as runner:
        return runner.run(loaded, out, overwrite)
