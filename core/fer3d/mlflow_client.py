"""Importing MLflow with its telemetry off, and opening the workspace's database safely."""

import logging
import os
import sys
import tempfile
from pathlib import Path

from filelock import FileLock

from fer3d.errors import UserError

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
# MLflow would wait for minutes on a server that is down, and the results don't need it.
os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "1")
os.environ.setdefault("MLFLOW_HTTP_REQUEST_TIMEOUT", "20")
os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
os.environ.setdefault("MLFLOW_DISABLE_AGENT_HINT", "1")

import mlflow

logging.getLogger("mlflow").setLevel(logging.WARNING)
# It logs a traceback for each database error that it also raises.
logging.getLogger("mlflow.store").setLevel(logging.CRITICAL)
WORKSPACE_FILES = Path("mlruns")


def _sqlite_uri(path: Path) -> str:
    return "sqlite:///" + path.absolute().as_posix().replace("%", "%25").replace("?", "%3F")


def _workspace_lock() -> FileLock:
    WORKSPACE_FILES.mkdir(exist_ok=True)
    return FileLock(WORKSPACE_FILES / ".lock")


def tracking_uri() -> str:
    """`MLFLOW_TRACKING_URI`, or the workspace's `mlflow.db`, which is made if it is absent."""
    if uri := os.environ.get("MLFLOW_TRACKING_URI"):
        return uri
    database = Path("mlflow.db")
    # A creation that is killed, or that races another, leaves a database that can't be opened.
    with _workspace_lock():
        if not database.exists():
            with tempfile.TemporaryDirectory(prefix=".new-", dir=WORKSPACE_FILES) as scratch:
                draft = Path(scratch, "mlflow.db")
                store = mlflow.MlflowClient(_sqlite_uri(draft))._tracking_client.store
                store.engine.dispose()
                draft.replace(database)
    return _sqlite_uri(database)


def open_client() -> mlflow.MlflowClient:
    uri = tracking_uri()
    return mlflow.MlflowClient(uri, os.environ.get("MLFLOW_REGISTRY_URI", uri))


def experiment_id(client: mlflow.MlflowClient) -> str:
    """All runs go in one MLflow experiment, where they can be compared."""
    name = os.environ.get("MLFLOW_EXPERIMENT_NAME", "fer3d")
    with _workspace_lock():
        if found := client.get_experiment_by_name(name):
            if found.lifecycle_stage == "deleted":  # Its name stays taken.
                client.restore_experiment(found.experiment_id)
            return found.experiment_id
        local = WORKSPACE_FILES.absolute().joinpath("fer3d").as_uri()
        return client.create_experiment(
            name,
            artifact_location=local if client.tracking_uri.startswith("sqlite:") else None,
            tags={"mlflow.experimentKind": "custom_model_development"},
        )


def serve_ui(port: int) -> None:
    """Become `mlflow ui` on loopback, with one worker: its defaults take 2.5 GB."""
    uri = tracking_uri()
    if uri.startswith(("http:", "https:", "databricks")):
        raise UserError("MLFLOW_TRACKING_URI names a server, which has its own UI. Open that.")
    options = [
        "--backend-store-uri",
        uri,
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
        "--workers",
        "1",
    ]
    environment = os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    os.execve(sys.executable, [sys.executable, "-m", "mlflow", "ui", *options], environment)
