"""Logging runs to MLflow: a run for each experiment, with its folds as children."""

import re
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from fer3d import leases
from fer3d.components.sources import Dataset
from fer3d.digests import digest
from fer3d.events import Fold, Run
from fer3d.experiment.pipeline import as_table
from fer3d.experiment.settings import flattened
from fer3d.hookspecs import hookimpl
from fer3d.mlflow_client import WORKSPACE_FILES, experiment_id, mlflow, open_client
from fer3d.results.folder import RESULT_FILES
from fer3d.results.metrics import flags_in
from fer3d.results.result import Result, caveats
from fer3d.sweeps import as_text

LEASE_TAG = "fer3d.lease"


def _key(name: str) -> str:
    """MLflow refuses other characters, and names that look like paths out of a folder."""
    return "/".join(re.sub(r"[^\w .-]|^\.", "_", part) or "_" for part in name.split("/"))[:250]


def _as_input(dataset: Dataset) -> mlflow.entities.DatasetInput:
    """For the UI's Dataset column: a name and parameters, and no scan."""
    table = as_table(dataset)
    entity = mlflow.entities.Dataset(dataset.name, digest(table)[:8], "fer3d", as_text(table))
    return mlflow.entities.DatasetInput(entity, tags=[])


class Tracker(ExitStack):
    """Listens to the event hooks. It sets every status itself, since MLflow guesses wrongly."""

    def __init__(self) -> None:
        super().__init__()
        self._client: mlflow.MlflowClient | None = None
        self._open: dict[Run, str] = {}
        self._not_ours: dict[Run, set[Path]] = {}

    def _connect(self) -> mlflow.MlflowClient:
        client = open_client()
        self._experiment = experiment_id(client)
        for lease in leases.leases(WORKSPACE_FILES):
            if not leases.is_held(lease):  # Its process was killed, and could not close its runs.
                self._end_runs_of(lease.name, client)
                leases.end(lease)
        self._lease = self.enter_context(leases.lease(WORKSPACE_FILES)).name
        self.callback(self._end_own_runs, client)
        return client

    def _end_runs_of(self, lease: str, client: mlflow.MlflowClient) -> None:
        query = f"status = 'RUNNING' and tags.`{LEASE_TAG}` = '{lease}'"
        for run in client.search_runs([self._experiment], query):
            client.set_terminated(run.info.run_id, "KILLED")

    def _end_own_runs(self, client: mlflow.MlflowClient) -> None:
        """An interrupt or a fault can fall between a run's creation and the receipt of its id."""
        with suppress(Exception):  # The events have reported a server that is down.
            self._end_runs_of(self._lease, client)

    def _create(self, name: str, tags: Mapping[str, str]) -> str:
        self._client = self._client or self._connect()
        tags = {**tags, LEASE_TAG: self._lease}
        return self._client.create_run(self._experiment, tags=tags, run_name=name).info.run_id

    def _log_metrics(self, run_id: str, series: Mapping[str, Sequence[float]]) -> None:
        assert self._client
        now = int(time.time() * 1000)
        metrics = [
            mlflow.entities.Metric(_key(name), value, now, step)
            for name, values in series.items()
            for step, value in enumerate(values)
        ]
        self._client.log_batch(run_id, metrics=metrics)

    @hookimpl
    def fer3d_run_started(self, run: Run) -> None:
        # Whatever the user keeps in the folder must not go to a tracking server.
        self._not_ours[run] = {f for f in run.folder.glob("*") if f.name not in RESULT_FILES}
        experiment = run.experiment
        flags = experiment.flags
        tags = {
            **{name: str(value).lower() for name, value in flags.items()},
            **{_key(f"plugin.{name}"): v for name, v in experiment.catalog.versions.items()},
            "results": str(run.folder),
            "mlflow.note.content": "\n\n".join(caveats(flags)),
            "mlflow.source.name": "fer3d",
            "mlflow.source.type": "LOCAL",
        }
        if run.sweep:
            if run.sweep not in self._open:
                return
            tags["sweep"] = self._open[run.sweep]
        marks = [f"{k}={as_text(v)}" for k, v in run.variant.items()] + [
            k for k in flags if flags[k]
        ]
        name = f"{experiment.name} ({', '.join(marks)})" if marks else experiment.name
        run_id = self._open[run] = self._create(name[:250], tags)
        parameters = {
            _key(k): as_text(v)[:6000] for k, v in flattened(experiment.to_table()).items()
        }
        assert self._client
        self._client.log_batch(
            run_id, params=[mlflow.entities.Param(*p) for p in parameters.items()]
        )
        datasets = [one for one in (experiment.dataset, experiment.test_dataset) if one]
        self._client.log_inputs(run_id, [_as_input(dataset) for dataset in datasets])

    @hookimpl
    def fer3d_fold_finished(self, run: Run, fold: Fold) -> None:
        if not (self._client and run in self._open):
            return
        name = f"fold {fold.fold}" + (f", repeat {fold.repeat}" if fold.repeat else "")
        flags = {flag: str(holds).lower() for flag, holds in flags_in(fold.predictions).items()}
        child = self._create(name, {**flags, "mlflow.parentRunId": self._open[run]})
        status = "FAILED"
        try:
            self._log_metrics(child, {"accuracy": [fold.accuracy], **fold.curves})
            status = "FINISHED"
        finally:
            self._client.set_terminated(child, status)

    @hookimpl(trylast=True)
    def fer3d_run_finished(self, run: Run, result: Result) -> None:
        if not (self._client and run in self._open):
            return
        metrics, run_id = result.metrics, self._open[run]
        figures = {
            **{k: metrics[k] for k in ("accuracy", "mean_recall", "scans", "subjects", "skipped")},
            **dict(zip(("ci95_low", "ci95_high"), metrics["ci95"], strict=True)),
            **{f"recall/{label}": recall for label, recall in metrics["recall"].items()},
            "wall_seconds": metrics["wall_seconds"],
        }
        status = "FAILED"
        try:
            self._log_metrics(run_id, {name: [value] for name, value in figures.items()})
            for file in sorted(set(run.folder.glob("[!.]*")) - self._not_ours.pop(run)):
                if file.is_file():
                    self._client.log_artifact(run_id, str(file))
            status = "FINISHED"
        finally:
            del self._open[run]
            self._client.set_terminated(run_id, status)

    @hookimpl
    def fer3d_run_failed(self, error: BaseException) -> None:
        while self._client and self._open:
            status = "FAILED" if isinstance(error, Exception) else "KILLED"
            self._client.set_terminated(self._open.popitem()[1], status)
