from dataclasses import replace

import numpy as np
import pytest
import torch

from fer3d import Image, PointSet, Record, Training, UserError, Vector
from fer3d_plugins.classifiers.pointnet import PointNet, PointNet2
from fer3d_plugins.classifiers.torch_classifier import TorchClassifier
from fer3d_plugins.networks import batches

SHAPE = np.random.default_rng(0).normal(0, 10, (24, 3))
SMALL = {"widths": [16, 32], "head": [16], "steps": 60, "check_every": 10, "learning_rate": 0.01}
NOISY = {"embedding": 8, "pooling": "mean", "jitter": 0.5, "variation": 0.5, "dropout": 0.1}
POINT_NETWORKS = [
    PointNet(**SMALL),
    PointNet(**SMALL, **NOISY, schedule="one_cycle"),
    PointNet2(**SMALL, levels=[[8, 16], [16]], centres=[12, 30], neighbours=5),
]


class Dense(TorchClassifier):
    name = "dense"

    def network(self, shape, classes):
        return torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(np.prod(shape), classes))


def cloud(points):
    return PointSet(points, {"slot": np.arange(len(points))})


def stretched(seed=0, make=cloud, count=96):
    """One shape, stretched along the axis that is its class."""
    rng, classes = np.random.default_rng(seed), ("x", "y", "z")
    records = [Record(f"r{k}", f"s{k // 6}", classes[k % 3]) for k in range(count)]
    points = [SHAPE * (1 + np.eye(3)[k % 3]) + rng.normal(size=SHAPE.shape) for k in range(count)]
    return Training([{"stream": make(each)} for each in points], records, classes)


def fitted(classifier, training):
    classifier = classifier.with_state({})
    classifier.fit(training)
    return classifier.with_state(classifier.state)


def assert_same_state(first, second):
    assert first.state.keys() == second.state.keys()
    for name, value in first.state.items():
        np.testing.assert_array_equal(value, second.state[name])


@pytest.fixture(scope="module", params=POINT_NETWORKS, ids=["bare", "slots", "pointnet2"])
def trained(request):
    return fitted(request.param, stretched())


def test_point_networks_learn(trained):
    test = stretched(1)
    assert (trained.predict(test.items).argmax(1) == test.labels).mean() > 0.95


def test_scores_depend_on_neither_batch_nor_point_order(trained):
    items = stretched(1).items[:5]
    scores, order = trained.predict(items), np.random.default_rng(0).permutation(24)
    shuffled = PointSet(items[3]["stream"].points[order], {"slot": order})
    np.testing.assert_array_equal(trained.predict([{"stream": shuffled}]), scores[[3]])


@pytest.mark.parametrize("classifier", POINT_NETWORKS[::2])
def test_points_without_slots_have_no_order_either(classifier):
    forward, backward = (classifier.inputs(PointSet(points)) for points in (SHAPE, SHAPE[::-1]))
    for first, second in zip(forward, backward, strict=True):
        np.testing.assert_array_equal(first, second)


def test_an_embedding_needs_slots():
    with pytest.raises(UserError, match="attribute `slot`"):
        POINT_NETWORKS[1].inputs(PointSet(SHAPE))


def test_a_cloud_of_another_size_is_refused(trained):
    with pytest.raises(UserError, match=r"\(24, 3\) and \(20, 3\)"):
        trained.predict([{"stream": cloud(SHAPE[:20])}])


@pytest.mark.parametrize(
    "make", [lambda p: Vector(p.ravel()), lambda p: Image(p.reshape(4, 6, 3)), PointSet]
)
def test_any_module_plugs_in_with_one_method(make):
    classifier, test = fitted(Dense(steps=100), stretched(0, make)), stretched(1, make)
    assert (classifier.predict(test.items).argmax(1) == test.labels).mean() > 0.95


def interrupt_at_step_35(done, total):
    if done == 35:
        raise KeyboardInterrupt


@pytest.mark.parametrize("damaged", [False, True])
def test_resuming_gives_the_result_of_an_unbroken_run(tmp_path, damaged):
    classifier, unbroken, path = POINT_NETWORKS[1], stretched(), tmp_path / "checkpoint"
    expected = fitted(classifier, unbroken)
    with pytest.raises(KeyboardInterrupt):
        fitted(classifier, replace(stretched(), checkpoint=path, progress=interrupt_at_step_35))
    if damaged:
        content = bytearray(path.read_bytes())
        content[-500] ^= 1
        path.write_bytes(content)
    steps = []
    resumed = replace(stretched(), checkpoint=path, progress=lambda done, _: steps.append(done))
    assert_same_state(fitted(classifier, resumed), expected)
    assert resumed.curves == unbroken.curves
    assert steps[0] == (1 if damaged else 31)
    assert list(tmp_path.iterdir()) == [path]


def test_early_stopping_keeps_the_best_weights_for_subjects_it_never_trained_on():
    noise = np.random.default_rng(0).normal(size=(96, 200))
    training = replace(stretched(), items=[{"stream": Vector(row)} for row in noise])
    classifier = fitted(Dense(learning_rate=0.02, check_every=10, patience=3), training)
    losses, held_out = training.curves["validation_loss"], training.inner_splits(8)[0][1]
    assert len(losses) == np.argmin(losses) + 4
    assert training.curves["training_accuracy"][-1] == 1
    assert training.curves["validation_accuracy"][-1] < 0.7
    scores = torch.tensor(classifier.predict([training.items[k] for k in held_out]))
    loss = torch.nn.functional.cross_entropy(scores, torch.tensor(training.labels[held_out]))
    assert loss.item() == pytest.approx(min(losses), rel=1e-4)


def test_the_seed_alone_decides_the_result(monkeypatch):
    classifier = Dense(steps=20)
    expected = fitted(classifier, stretched())
    torch.manual_seed(5)
    monkeypatch.setattr(batches, "CACHE_BYTES", 2000)
    assert_same_state(fitted(classifier, stretched()), expected)
    other = fitted(classifier, replace(stretched(), seed=1))
    assert not np.array_equal(other.state["network.1.weight"], expected.state["network.1.weight"])


def test_only_so_many_inputs_stay_in_memory(monkeypatch):
    monkeypatch.setattr(batches, "CACHE_BYTES", 3 * 800)
    read = []

    def convert(item):
        read.append(item)
        return (np.zeros(100),)

    source = batches.Batches(range(5), convert, torch.device("cpu"))
    source.take([*range(5), *range(5)])
    assert read == [0, 1, 2, 3, 4, 3, 4]


def test_fewer_scans_than_a_batch_train():
    training = stretched(count=7)
    assert np.isfinite(fitted(POINT_NETWORKS[0], training).predict(training.items)).all()


def test_a_loss_that_is_not_finite_is_refused():
    with pytest.raises(UserError, match="loss is nan by step 5"):
        fitted(Dense(steps=5), stretched(make=lambda points: PointSet(points * np.nan)))
