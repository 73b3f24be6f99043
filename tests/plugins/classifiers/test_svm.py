import tracemalloc
from collections.abc import Sequence

import numpy as np
import pytest
from sklearn.svm import SVC

from fer3d import Vector
from fer3d_plugins import samples
from fer3d_plugins.classifiers import svm
from fer3d_plugins.classifiers.svm import LOGITS_PER_MARGIN, Svm, couple
from fitting import blobs, fitted, one_stream, training_set


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("classes", [2, 4])
def test_scores_follow_scikit_learn(kernel, classes):
    (train, labels), (test, _) = blobs(120, classes), blobs(60, classes, seed=1)
    machine = fitted(Svm(kernel=kernel, c=5), training_set(one_stream(train), labels))
    scores = machine.predict(one_stream(test))
    train, test = ((rows - train.mean(0)) / np.sqrt(train.var(0).sum()) for rows in (train, test))
    peer = SVC(kernel=kernel, C=5, gamma=0.25, decision_function_shape="ovo").fit(train, labels)
    if classes == 2:
        margins = (scores[:, 1] - scores[:, 0]) / LOGITS_PER_MARGIN
        np.testing.assert_allclose(margins, peer.decision_function(test), atol=2e-2)
    else:
        np.testing.assert_allclose(scores, couple(peer.decision_function(test), 4), atol=2e-2)
    assert np.mean(scores.argmax(1) == peer.predict(test)) > 0.96


def test_coupling_recovers_consistent_probabilities():
    logs = np.log([0.5, 0.3, 0.2])
    margins = np.array([[logs[0] - logs[1], logs[0] - logs[2], logs[1] - logs[2]]])
    np.testing.assert_allclose(couple(margins / LOGITS_PER_MARGIN, 3)[0], logs)


def test_scores_depend_on_neither_batch_nor_unit_nor_the_streams_order():
    rows, labels = blobs(60, 3)
    plain = [{"a": Vector(row[:3]), "b": Vector(row[3:])} for row in rows]
    other = [{"b": Vector(1000 * row[3:] + 5), "a": Vector(row[:3])} for row in rows]
    machine = fitted(Svm(c=3), training_set(plain, labels))
    assert np.array_equal(machine.predict(plain[7:8])[0], machine.predict(plain)[7])
    found = fitted(Svm(c=3), training_set(other, labels)).predict(other)
    np.testing.assert_allclose(found, machine.predict(plain), atol=2e-2)


def test_c_is_chosen_on_held_out_subjects():
    rows = np.random.default_rng(0).normal(size=(200, 2))
    training = training_set(one_stream(rows), (rows.prod(1) > 0).astype(int))
    fitted(Svm(c=(1e-3, 100)), training)
    assert training.curves["c"] == [100]


def test_classes_without_enough_scans_break_nothing():
    rows, labels = blobs(40, 2, noise=0.2)
    labels[0] = 2
    machine = fitted(Svm(), training_set(one_stream(rows), labels, classes=4))
    scores = machine.predict(one_stream(rows))
    assert np.isfinite(scores).all()
    assert np.array_equal(scores.argmax(1)[1:], labels[1:])


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_the_route_for_large_sets_is_as_accurate(kernel, monkeypatch):
    (train, labels), (test, truth) = blobs(2000, 4, noise=1.5), blobs(1000, 4, seed=1, noise=1.5)

    def accuracy():
        machine = fitted(Svm(kernel=kernel, c=3), training_set(one_stream(train), labels))
        return np.mean(machine.predict(one_stream(test)).argmax(1) == truth)

    exact = accuracy()
    monkeypatch.setattr(svm, "EXACT_SCANS", 200)
    assert accuracy() > exact - 0.02


class Lazy(Sequence):
    def __len__(self):
        return 2000

    def __getitem__(self, index):
        return {"only": Vector(index % 2 + np.random.default_rng(index).random(4000, "f4"))}


def test_memory_is_bounded_by_the_sample(monkeypatch):
    monkeypatch.setattr(samples, "SAMPLE_BYTES", 2**20)
    training = training_set(Lazy())
    fitted(Svm(c=1), training)  # Imports are not part of it.
    tracemalloc.start()
    machine = fitted(Svm(c=1), training)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2000 * 4000 * 4 / 2
    assert machine.predict([Lazy()[3000], Lazy()[3001]]).argmax(1).tolist() == [0, 1]
