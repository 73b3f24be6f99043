"""What the studies of the two papers share."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fer3d import Experiment, StudyRequest, UserError
from fer3d_plugins.reports.exhibits import Exhibit
from fer3d_plugins.reports.sweep import settings_text
from fer3d_plugins.reports.wording import protocol_note
from fer3d_plugins.studies.folder import Findings
from fer3d_plugins.studies.rows import Rows

QUICK = (
    "Quick size: a trial of the study with its folds, subjects or training cut down. It is not "
    "the paper's protocol."
)


def load_rows(
    source: str, axes: set[str], quick: Mapping[str, Any] | None, request: StudyRequest
) -> Experiment:
    """A shipped experiment whose sweep over `axes` gives the rows, with any `quick` settings."""
    experiment = request.load(source)
    if set(experiment.sweep) != axes:
        raise UserError(
            f"sweep: the rows of {source} vary {' and '.join(sorted(axes))}, and nothing else. "
            "Change their values with --set 'sweep.KEY=[...]', and sweep other keys with fer3d run."
        )
    if quick is None:
        return experiment
    theirs = tuple(f"{key.removesuffix('.use')}." for key in request.settings)
    settings = {key: value for key, value in quick.items() if not f"{key}.".startswith(theirs)}
    if "protocol.subjects" in settings:
        scored = {record.subject for record in experiment.dataset.records() if not record.support}
        settings["protocol.subjects"] = max(min(settings["protocol.subjects"], len(scored)), 2)
    return request.load(source, settings)


@dataclass(frozen=True)
class Paper:
    """A paper's figures, as far as they may stand beside those from one dataset."""

    title: str
    #: Empty, unless the dataset is the paper's real database.
    published: Mapping[str, Any]
    note: str

    @classmethod
    def beside(cls, name: str, experiment: Experiment) -> "Paper":
        text = Path(__file__).with_name("published.toml").read_text(encoding="utf-8")
        paper, dataset = tomllib.loads(text)[name], experiment.dataset
        published = paper["databases"].get(dataset.name)
        # Not every simulated copy says that it is one, so the count of subjects must match too.
        if (
            published
            and not (experiment.flags["synthetic"] or experiment.test_dataset)
            and len({record.subject for record in dataset.records()}) == published["subjects"]
        ):
            return cls(paper["title"], published, f"Published: {published['protocol']}")
        real = " or ".join(
            f"{key} ({database['subjects']} subjects)"
            for key, database in paper["databases"].items()
        )
        return cls(
            paper["title"], {}, f"Published values are shown only on the whole, real {real}."
        )

    def findings(
        self, rows: Rows, exhibits: list[Exhibit], quick: bool, request: StudyRequest
    ) -> Findings:
        results = list(rows.results.values())
        notes = [f"Obtained: {protocol_note(results[0])}", self.note]
        if request.settings:
            notes.append(f"Changed settings: {settings_text(request.settings)}.")
        if len(skipped := {result.metrics["skipped"] for result in results}) > 1:
            notes.append(f"The rows skipped from {min(skipped):,} to {max(skipped):,} scans.")
        return Findings(self.title, results, [*exhibits, *rows.not_run()], notes, [QUICK] * quick)
