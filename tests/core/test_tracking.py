import socket
from contextlib import nullcontext
from pathlib import Path

import pytest

import fer3d
from fer3d.mlflow_client import experiment_id, mlflow, open_client


def test_a_run_has_parameters_metrics_files_and_folds(toy):
    Path("out").mkdir()
    Path("out/private.txt").write_text("not a result")
    result = toy(out="out")
    client = open_client()
    runs = client.search_runs([experiment_id(client)])
    [parent] = [run for run in runs if "mlflow.parentRunId" not in run.data.tags]
    folds = [run for run in runs if run.data.tags.get("mlflow.parentRunId") == parent.info.run_id]
    assert {run.info.status for run in runs} == {"FINISHED"}
    assert parent.info.run_name == "toy (synthetic)"
    assert parent.data.params["streams.main.extractor.points"] == "69"
    assert parent.data.metrics["accuracy"] == result.accuracy
    assert [one.dataset.name for one in parent.inputs.dataset_inputs] == ["toy"]
    assert parent.data.tags["plugin.fer3d_plugins"]
    assert [fold.data.metrics["classifier/scans"] for fold in folds] == [24] * 3
    files = {artifact.path for artifact in client.list_artifacts(parent.info.run_id)}
    assert files >= {"metrics.json", "predictions.csv", "experiment.toml", "confusion.svg"}
    assert "private.txt" not in files


def test_a_failed_run_is_marked_failed(toy, toy_files):
    (toy_files / "001_fear.json").write_text("junk")
    with pytest.raises(fer3d.UserError):
        toy(dataset="toy_files", data=toy_files)
    client = open_client()
    assert [run.info.status for run in client.search_runs([experiment_id(client)])] == ["FAILED"]


def test_a_deleted_experiment_does_not_block_later_runs(toy):
    client = open_client()
    client.delete_experiment(experiment_id(client))
    toy()
    assert len(client.search_runs([experiment_id(client)])) == 4


def test_results_are_on_disk_when_the_server_is_down(toy, monkeypatch, caplog):
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{unanswered.getsockname()[1]}")
        result = toy()
    assert fer3d.load_result(result.folder).accuracy == 1
    assert caplog.text.count("MLflow failed") == 1


def test_results_are_on_disk_when_the_database_is_damaged(toy, caplog):
    Path("mlflow.db").write_text("junk" * 999)
    assert toy().accuracy == 1
    assert "MLflow failed" in caplog.text


@pytest.mark.parametrize("first", [KeyboardInterrupt, OSError])
def test_a_run_whose_id_never_arrived_is_not_left_running(toy, monkeypatch, first):
    create = mlflow.MlflowClient.create_run

    def failing(*arguments, **options):
        create(*arguments, **options)
        try:
            raise first
        finally:
            raise RuntimeError("the clean-up failed too")

    monkeypatch.setattr(mlflow.MlflowClient, "create_run", failing)
    with pytest.raises(first) if first is KeyboardInterrupt else nullcontext():
        toy()
    client = open_client()
    assert [run.info.status for run in client.search_runs([experiment_id(client)])] == ["KILLED"]
