"""Tables 2 to 7 and Figures 6 and 8 of Hamrouni Trimech et al. (2021)."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from fer3d import EXPRESSIONS, Experiment, Study, StudyRequest
from fer3d_plugins.reports.exhibits import Bars, Confusion, Curves, Exhibit, Table
from fer3d_plugins.studies.folder import publish
from fer3d_plugins.studies.papers import Paper, load_rows
from fer3d_plugins.studies.rows import Rows, run_rows

POINTS = "streams.curves.representation.points"
_QUICK = {
    "protocol.use": "subject_kfold",
    "protocol.subjects": 9,
    "protocol.folds": 3,
    "classifier.use": "pointnet",
    "classifier.widths": [32],
    "classifier.head": [64],
    "classifier.embedding": 16,
    "classifier.pooling": "mean",
    "classifier.jitter": 6,
    "classifier.variation": 1.5,
    "classifier.batch_size": 16,
    "classifier.steps": 250,
    "classifier.learning_rate": 0.005,
    "classifier.schedule": "one_cycle",
    "classifier.validation": 0,
}
_TABLES = {
    "none-204": 2,
    "rotation-204": 3,
    "none-3200": 4,
    "rotation-3200": 5,
    "cpd-204": 6,
    "cpd-3200": 7,
}
_AUGMENTATIONS = {"none": "no augmentation", "cpd": "CPD"}


def reproduce(quick: bool, request: StudyRequest) -> Study:
    def cpd(references: int) -> list[dict[str, object]]:
        return [{"use": "cpd", "references": references}]

    rotation = [{"use": "rotation", "degrees": [-10, 10], "axes": ["y"]}]
    sizes = _QUICK | {"sweep.augment": [[], rotation, cpd(2)]}
    counts = _QUICK | {"sweep.augment": [[], cpd(1), cpd(2), cpd(4)]}
    tables = load_rows("points/tables", {POINTS, "augment"}, sizes if quick else None, request)
    curve = load_rows("points/references", {"augment"}, counts if quick else None, request)
    by_table = {f"{_augmentation(one)}-{point[POINTS]}": one for point, one in tables.variants}
    by_count = {f"references-{_references(one)}": one for _, one in curve.variants}
    paper = Paper.beside("points", tables)
    with run_rows(by_table | by_count, request) as rows:
        exhibits = [
            *_averages(by_table, rows, paper),
            *_references_curve(by_count, rows),
            *_confusions(by_table, rows, paper),
        ]
        return publish(paper.findings(rows, exhibits, quick, request), rows.folder)


def _augmentation(experiment: Experiment) -> str:
    return "+".join(augmenter.name for augmenter in experiment.augment) or "none"


def _references(experiment: Experiment) -> int:
    return sum(getattr(augmenter, "references", 0) for augmenter in experiment.augment)


def _label(row: str) -> str:
    augmentation, _, points = row.rpartition("-")
    return f"{int(points):,} points, {_AUGMENTATIONS.get(augmentation, augmentation)}"


def _published(row: str, paper: Paper) -> pd.DataFrame | None:
    if (matrix := paper.published.get("confusion", {}).get(row)) is None:
        return None
    return pd.DataFrame(matrix, list(EXPRESSIONS), list(EXPRESSIONS)) / 100


def _averages(experiments: Mapping[str, Experiment], rows: Rows, paper: Paper) -> Iterator[Exhibit]:
    data = pd.DataFrame(
        {"setting": _label(row), **rows.scores(row), "mean_recall": rows.mean_recall(row)}
        for row in experiments
    )
    counts = sorted({_references(one) for one in experiments.values()} - {0})
    notes = [f"CPD has {count} references." for count in counts]
    if paper.published:
        matrices = (_published(row, paper) for row in experiments)
        data["published"] = [np.nan if one is None else np.diag(one).mean() for one in matrices]
        notes.append("A published rate is the mean of the diagonal of the paper's table.")
    yield Table(name="accuracy", title="Summary: accuracy by setting", data=data, notes=notes)
    title = "As in Figure 8: accuracy by setting"
    yield Bars(name="figure8_averages", title=title, data=data, notes=notes)


def _references_curve(experiments: Mapping[str, Experiment], rows: Rows) -> Iterator[Curves]:
    data = pd.DataFrame(
        {"input": "68 landmarks", "references": _references(one), **rows.scores(row)}
        for row, one in experiments.items()
    )
    if data["accuracy"].notna().any():
        title = "As in Figure 6: accuracy against the number of references, on 68 landmarks"
        yield Curves(name="figure6_references", title=title, data=data, x_label="CPD references")


def _confusions(
    experiments: Mapping[str, Experiment], rows: Rows, paper: Paper
) -> Iterator[Confusion]:
    for row in sorted(experiments.keys() & rows.results, key=lambda r: (_TABLES.get(r, 8), r)):
        published, number = _published(row, paper), _TABLES.get(row)
        heading = f"As in Table {number}" if number else "Further table"
        yield Confusion.of(
            rows.results[row].confusion,
            published,
            name=f"table{number}_confusion" if number else f"confusion_{row}",
            title=f"{heading}: confusion at {_label(row)}",
            notes=[] if published is None else ["Published values stand in brackets."],
        )
