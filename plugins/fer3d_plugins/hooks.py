"""Registers the shipped components: each named class in a module of its kind's folder."""

import importlib
import pkgutil
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import fer3d
from fer3d import hookimpl


def _classes(folder: str) -> list[Any]:
    package = importlib.import_module(f"{__package__}.{folder}")
    names = [
        module.name for module in pkgutil.iter_modules(package.__path__, f"{package.__name__}.")
    ]
    return [
        value
        for name in names
        for value in vars(importlib.import_module(name)).values()
        if isinstance(value, type)
        and issubclass(value, fer3d.Component)
        and value.__module__ == name
        and "name" in vars(value)
    ]


@hookimpl
def fer3d_datasets() -> list[type[fer3d.Dataset]]:
    return _classes("datasets")


@hookimpl
def fer3d_landmarkers() -> list[type[fer3d.Landmarker]]:
    return _classes("landmarkers")


@hookimpl
def fer3d_preprocessors() -> list[type[fer3d.Preprocessor]]:
    return _classes("preprocessors")


@hookimpl
def fer3d_representations() -> list[type[fer3d.Representation]]:
    return _classes("representations")


@hookimpl
def fer3d_extractors() -> list[type[fer3d.Extractor]]:
    return _classes("extractors")


@hookimpl
def fer3d_transforms() -> list[type[fer3d.Transform]]:
    return _classes("transforms")


@hookimpl
def fer3d_spd_heads() -> list[type[fer3d.SpdHead]]:
    return _classes("spd_heads")


@hookimpl
def fer3d_quantizers() -> list[type[fer3d.Quantizer]]:
    return _classes("quantizers")


@hookimpl
def fer3d_augmenters() -> list[type[fer3d.Augmenter]]:
    return _classes("augmenters")


@hookimpl
def fer3d_classifiers() -> list[type[fer3d.Classifier]]:
    return _classes("classifiers")


@hookimpl
def fer3d_protocols() -> list[type[fer3d.Protocol]]:
    return _classes("protocols")


@hookimpl(trylast=True)
def fer3d_read_scan(path: Path, landmarks: Path | None, surface: bool) -> fer3d.Scan:
    from fer3d_plugins.files.scan import read_mesh, read_scan

    if surface:
        return read_scan(path, landmarks)
    return replace(
        read_mesh(path), landmarks=read_scan(path, landmarks).landmarks if landmarks else {}
    )


@hookimpl(trylast=True)
def fer3d_draw(panels: Mapping[str, fer3d.Item], path: Path | None, title: str) -> Any:
    from fer3d_plugins.pictures.panels import draw

    return draw(panels, path, title)


@hookimpl(trylast=True)
def fer3d_explain(model: "fer3d.Model", scan: fer3d.Scan, path: Path) -> Any:
    from fer3d_plugins.explanations.picture import explain

    return explain(model, scan, path)


@hookimpl
def fer3d_run_finished(run: "fer3d.Run", result: "fer3d.Result") -> None:
    from fer3d_plugins.reports.run_page import write_report

    write_report(run, result)


@hookimpl(trylast=True)
def fer3d_compare(
    results: "Sequence[fer3d.Result]", paired: bool, out: Path | None, overwrite: bool
) -> "fer3d.Study":
    from fer3d_plugins.studies.comparison import compare

    return compare(results, paired, out, overwrite)


@hookimpl(trylast=True)
def fer3d_reproduce(paper: str, quick: bool, request: "fer3d.StudyRequest") -> "fer3d.Study":
    from fer3d_plugins.studies import covariance, points

    papers = {"covariance": covariance.reproduce, "points": points.reproduce}
    if paper not in papers:
        raise fer3d.UserError(fer3d.unknown("paper", paper, papers))
    return papers[paper](quick, request)


@hookimpl(trylast=True)
def fer3d_robustness(
    experiment: Any, levels: Mapping[str, Any] | None, request: "fer3d.StudyRequest"
) -> "fer3d.Study":
    from fer3d_plugins.studies.robustness import robustness

    return robustness(experiment, levels, request)
