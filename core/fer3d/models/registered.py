"""Saved models in MLflow's model registry. Only fer3d's own file is stored and fetched."""

import re
from pathlib import Path

from fer3d.errors import UserError
from fer3d.mlflow_client import experiment_id, mlflow, open_client
from fer3d.models.file import read_model_file

ARTIFACT = "model"
_URI = re.compile(r"models:/(?P<name>[^/@]+)(/(?P<version>[^/]+)|@(?P<alias>.+))?")


def register_model(path: str | Path, name: str) -> str:
    """Add a saved model to the registry as a new version of `name`, and give its `models:/` URI."""
    header, _ = read_model_file(Path(path))
    tags = {"synthetic": str(header.synthetic).lower()}
    try:
        client = open_client()
        try:
            client.create_registered_model(name)
        except mlflow.MlflowException as error:
            if error.error_code != "RESOURCE_ALREADY_EXISTS":
                raise
        run = client.create_run(experiment_id(client), tags=tags, run_name=f"model {name}").info
        status = "FAILED"
        try:
            client.log_metric(run.run_id, "validation_accuracy", header.validation_accuracy)
            client.log_artifact(run.run_id, str(path), ARTIFACT)
            source = f"{run.artifact_uri}/{ARTIFACT}"
            version = client.create_model_version(name, source, run.run_id, tags=tags).version
            status = "FINISHED"
        finally:
            client.set_terminated(run.run_id, status)
    except mlflow.MlflowException as error:
        raise UserError(f"{path} is saved, but MLflow would not register it: {error}") from error
    return f"models:/{name}/{version}"


def download(uri: str, folder: Path) -> Path:
    if not (parts := _URI.fullmatch(uri)):
        raise UserError("write models:/NAME/VERSION, models:/NAME/latest or models:/NAME@ALIAS.")
    name, version = parts["name"], parts["version"]
    try:
        client = open_client()
        if parts["alias"]:
            version = client.get_model_version_by_alias(name, parts["alias"]).version
        elif version in (None, "latest"):
            latest = client.get_registered_model(name).latest_versions
            version = max((int(one.version) for one in latest), default=1)
        source = client.get_model_version_download_uri(name, str(version))
        mlflow.artifacts.download_artifacts(
            source, dst_path=str(folder), tracking_uri=client.tracking_uri
        )
    except (mlflow.MlflowException, OSError) as error:
        raise UserError(f"MLflow can't give this model: {error}. Check it in fer3d ui.") from error
    files = [file for file in folder.rglob("*") if file.is_file()]
    if len(files) != 1:
        raise UserError(
            f"this version has {len(files)} files, and a fer3d model is one. Register it with "
            "fer3d train --register."
        )
    return files[0]
