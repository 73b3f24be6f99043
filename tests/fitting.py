"""Training sets for calling fitted steps directly."""

import numpy as np

from fer3d import Record, Training, Vector


def training_set(items, labels=None, classes=None, seed=0):
    """Four scans a subject. Class k is named str(k)."""
    labels = np.arange(len(items)) % 2 if labels is None else labels
    records = [Record(f"scan{k}", f"subject{k // 4}", str(label)) for k, label in enumerate(labels)]
    return Training(items, records, tuple(map(str, range(classes or max(labels) + 1))), seed)


def fitted(step, training):
    """A fresh instance that holds only the state, as a run makes."""
    learner = step.with_state({})
    learner.fit(training)
    assert all(array.dtype.kind in "biuf" for array in learner.state.values())
    return step.with_state(learner.state)


def blobs(count, classes, size=8, seed=0, noise=1.0):
    """Rows around a fixed centre for each class, and their labels."""
    labels = np.arange(count) % classes
    centres = np.random.default_rng(99).normal(size=(classes, size))
    return centres[labels] + noise * np.random.default_rng(seed).normal(size=(count, size)), labels


def one_stream(rows):
    return [{"only": Vector(row)} for row in rows]
