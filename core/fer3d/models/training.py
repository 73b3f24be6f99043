"""Fitting a pipeline on a whole dataset, and calibrating its probabilities."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

from fer3d.components.base import Device
from fer3d.data.records import Split
from fer3d.engine.evaluation import Job, compute_features, fit_folds
from fer3d.engine.splitting import augmenting, check_splits, list_records, validation_splits
from fer3d.engine.store import Store
from fer3d.engine.workers import Workers
from fer3d.errors import UserError
from fer3d.experiment.experiment import Experiment, ExperimentSource, load_experiment
from fer3d.files import sole_writer
from fer3d.models.file import save_model
from fer3d.models.model import Model


def fit_temperature(scores: np.ndarray, labels: np.ndarray) -> float:
    """The divisor of held-out scores that gives their labels the highest likelihood.

    The targets are smoothed as in Platt's method: a perfect validation set must not give certainty.
    """
    count, classes = scores.shape
    targets = (np.eye(classes)[labels] * count + 1) / (count + classes)
    spread = float(np.ptp(scores, axis=1).mean()) or 1.0

    def loss(log_temperature: float) -> float:
        return -np.sum(targets * log_softmax(scores / spread / np.exp(log_temperature), axis=1))

    return spread * float(np.exp(minimize_scalar(loss, bounds=(-8, 8), method="bounded").x))


def train(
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
) -> Model:
    """What `fer3d train` does. Landmarks are automatic, as in prediction, by default."""
    settings = {"landmarks": "automatic", **(settings or {})}
    loaded = load_experiment(
        experiment, dataset=dataset, data=data, settings=settings, plugins=plugins
    )
    if out is None:
        return _fit_model(loaded, jobs, device, cluster)
    path = Path(out)
    if path.is_dir():
        raise UserError(f"{out}: it is a folder, and a model is one file. Give --out a file name.")
    path.parent.mkdir(parents=True, exist_ok=True)
    with sole_writer(path):
        if path.exists() and not overwrite:
            raise UserError(f"{out}: it exists. Choose another --out, or pass --overwrite.")
        model = _fit_model(loaded, jobs, device, cluster)
        save_model(model, path)
    return model


def _fit_model(loaded: Experiment, jobs: int | None, device: Device, cluster: str | None) -> Model:
    if loaded.sweep:
        raise UserError("sweep: a model has one setting. Choose it with --set, for each swept key.")
    if not loaded.protocol.scans_alone:
        raise UserError(
            f"protocol {loaded.protocol.name!r} needs other scans of each test subject, but a "
            "model labels one scan alone. Train with --set protocol=subject_kfold."
        )
    records = loaded.protocol.select(list_records(loaded.dataset))
    job = Job(loaded, [Split(augmenting(loaded)(records), [])])

    def with_inner_splits() -> list[Split]:
        splits = [*job.splits, *validation_splits(job.splits[0], loaded.inner_folds, loaded.seed)]
        check_splits(loaded, splits)
        return splits

    with_inner_splits()
    loaded.make_ready(device)
    with Store(loaded.components()) as store, Workers(jobs, cluster) as workers:
        workers.begin(loaded.catalog)
        compute_features([job], store, workers)
        [[whole, *inner]] = fit_folds([replace(job, splits=with_inner_splits())], store, workers)
        scores = np.concatenate([fold.scores() for fold in inner])
        labels = np.array([whole.classes.index(r.label) for fold in inner for r in fold.split.test])
        return Model(
            name=loaded.name,
            pipeline=loaded.pipeline.with_states(
                {k: fit.state.read() for k, fit in whole.fits.items()}
            ),
            classes=whole.classes,
            temperature=fit_temperature(scores, labels),
            synthetic=loaded.dataset.is_synthetic(),
            validation_accuracy=float(np.mean(scores.argmax(axis=1) == labels)),
            catalog=loaded.catalog,
        )
