"""Runs that are killed, crowded or out of room. `FER3D_TEST_KILLS=50` tries more moments."""

import os
import random
import resource
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

import fer3d
from fer3d.mlflow_client import experiment_id, open_client

KILLS = int(os.environ.get("FER3D_TEST_KILLS", 6))
SIGNALS = (signal.SIGKILL, signal.SIGINT, signal.SIGTERM)
SETTINGS = {"augment": ["blend"], "dataset.subjects": 24, "test_augment": "shake"}


def start(*arguments, **options):
    settings = [f"--set={key}={value}" for key, value in SETTINGS.items()]
    command = [sys.executable, "-m", "fer3d", "run", "toy.toml", *settings, *arguments]
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(command, start_new_session=True, **pipes, **options)


def wait_for(condition, process):
    deadline = time.monotonic() + 300
    while not condition() and process.poll() is None:
        assert time.monotonic() < deadline
        time.sleep(0.005)


def top_runs():
    client = open_client()
    runs = client.search_runs([experiment_id(client)])
    assert not [run for run in runs if run.info.status == "RUNNING"]
    return [run for run in runs if "mlflow.parentRunId" not in run.data.tags]


def shards():
    return len(list(Path(".fer3d").glob("v1/*/*.h5")))


@pytest.fixture
def unbroken(toy, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("FER3D_CACHE", "unbroken cache")
        return toy(SETTINGS).predictions


@pytest.mark.parametrize("trial", range(KILLS))
def test_a_killed_run_resumes_to_the_same_predictions(toy, trial, monkeypatch):
    rng = random.Random(trial)
    # Moments are counted from what the run has written, so that they don't depend on the machine.
    wanted = rng.randrange(1, 80)
    milestone, delay = [
        (lambda: Path("mlruns").exists(), rng.uniform(0, 1.5)),
        (lambda: shards() >= wanted, rng.uniform(0, 0.02)),
        (lambda: Path("out/.running").exists(), rng.uniform(0, 0.2) ** 2 * 5),
        (lambda: shards() >= wanted, 0),
    ][trial % 4]
    if trial % 4 == 0:
        Path("mlflow.db").unlink()  # The first start in a workspace.
    process = start("--out", "out", "--jobs", "2")
    wait_for(milestone, process)
    time.sleep(delay)
    workers = psutil.Process(process.pid).children(recursive=True) if process.poll() is None else []
    number = SIGNALS[trial % 3]
    if process.poll() is None:
        (os.killpg if number == signal.SIGINT else os.kill)(process.pid, number)
    errors = process.communicate(timeout=120)[1]
    assert number == signal.SIGKILL or "Traceback" not in errors
    _, alive = psutil.wait_procs(workers, timeout=10)
    assert all(worker.status() == psutil.STATUS_ZOMBIE for worker in alive)

    was_complete = Path("out/metrics.json").exists() and not Path("out/.running").exists()
    resumed = toy(SETTINGS, out="out", overwrite=was_complete).predictions
    for run in top_runs():
        assert run.info.status == "KILLED" or "accuracy" in run.data.metrics
    monkeypatch.setenv("FER3D_CACHE", "unbroken cache")
    assert resumed.equals(toy(SETTINGS).predictions)


def test_four_runs_start_together_in_an_empty_workspace_beside_pruning(toy, monkeypatch):
    Path("mlflow.db").unlink()
    processes = [start("--jobs", "1") for _ in range(4)]
    while any(process.poll() is None for process in processes):
        fer3d.cache_info()
        fer3d.prune_cache(days=0)
        time.sleep(0.3)
    assert [process.communicate()[1].count("failed") for process in processes] == [0] * 4
    assert [process.returncode for process in processes] == [0] * 4
    assert [run.info.status for run in top_runs()] == ["FINISHED"] * 4
    together = [fer3d.load_result(folder).predictions for folder in Path("runs").iterdir()]
    monkeypatch.setenv("FER3D_CACHE", "unbroken cache")
    alone = toy(SETTINGS).predictions
    assert [alone.equals(predictions) for predictions in together] == [True] * 4


def test_a_write_that_finds_no_room_is_a_clear_error_and_loses_nothing(toy, unbroken):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    process = start("--jobs", "1", "--out", "out", preexec_fn=limit_files)
    errors = process.communicate(timeout=300)[1]
    assert process.returncode == 1
    assert "Traceback" not in errors
    assert ".h5" in errors
    assert "free space" in errors
    assert not list(Path(".fer3d").rglob("*.tmp"))
    assert toy(SETTINGS, out="out").predictions.equals(unbroken)


def test_a_dask_cluster_gives_the_same_predictions_though_a_worker_is_killed(toy, unbroken):
    from distributed import LocalCluster

    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, threads_per_worker=1, **loopback) as cluster:
        process = start("--cluster", cluster.scheduler_address, "--out", "out")
        wait_for(lambda: shards() >= 3, process)
        os.kill(cluster.workers[0].pid, signal.SIGKILL)
        errors = process.communicate(timeout=300)[1]
    assert process.returncode == 0, errors
    assert fer3d.load_result("out").predictions.equals(unbroken)
    shutil.rmtree(".fer3d")
    assert toy(SETTINGS, cluster="local", jobs=2).predictions.equals(unbroken)
