"""A table of finished runs, and paired tests between them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import combinations
from pathlib import Path

import pandas as pd

from fer3d import Result, Study, UserError, file_digest
from fer3d_plugins.reports.exhibits import Table, scored
from fer3d_plugins.studies.folder import Findings, publish, study_folder
from fer3d_plugins.studies.paired import holm, sign_flip_p, subject_differences

MOST_RUNS = 50


def compare(results: Sequence[Result], paired: bool, out: Path | None, overwrite: bool) -> Study:
    if not 1 <= len(results) <= MOST_RUNS:
        raise UserError(f"{len(results)} runs were given. Compare from 1 to {MOST_RUNS}.")
    runs = dict(zip(_names(results), results, strict=True))
    sound = {name: run for name, run in runs.items() if not run.flags["leaky"]}
    leaky = {name: run for name, run in runs.items() if name not in sound}
    exhibits = [_runs_table(sound, "runs", "Runs")] if sound else []
    if paired and len(sound) > 1:
        exhibits.append(_pairs_table(sound))
    if leaky:
        exhibits.append(
            _runs_table(leaky, "leaky_runs", "Leaky runs: kept apart, and never paired")
        )
    findings = Findings("Comparison of runs", results, exhibits)
    if out is None:
        return findings.study(None)
    identity = [
        paired,
        [(n, file_digest(run.folder / "predictions.csv")) for n, run in runs.items()],
    ]
    with study_folder(out, identity, overwrite) as folder:
        return publish(findings, folder)


def _names(results: Sequence[Result]) -> list[str]:
    """The experiments' names if those differ, or else as much of their paths as it takes."""
    folders = [result.folder.resolve() for result in results]
    for folder, count in Counter(folders).items():
        if count > 1:
            raise UserError(f"{folder}: it was given {count} times. Give each run once.")
    names, depth = [result.metrics["name"] for result in results], 0
    while len(set(names)) < len(names):
        depth += 1
        names = [Path(*folder.parts[-depth:]).as_posix() for folder in folders]
    return names


def _marks(run: Result) -> str:
    marks = {
        **run.flags,
        "altered test scans": "test_augment" in run.experiment,
        "sweep variant": "variant" in run.metrics,
        f"{run.metrics['skipped']:,} skipped": run.metrics["skipped"],
    }
    return ", ".join(mark for mark, applies in marks.items() if applies)


def _runs_table(runs: Mapping[str, Result], name: str, title: str) -> Table:
    def row(name: str, run: Result) -> dict[str, object]:
        rows = run.predictions
        return {
            "run": name,
            **scored(rows),
            "mean_recall": (rows["label"] == rows["predicted"])
            .groupby(rows["label"])
            .mean()
            .mean(),
            "scans": rows["scan"].nunique(),
            "subjects": rows["subject"].nunique(),
            "marks": _marks(run),
        }

    flags = pd.DataFrame([run.flags for run in runs.values()]).to_dict("list")
    data = pd.DataFrame([row(*run) for run in runs.items()])
    notes = ["Intervals resample subjects."]
    return Table(name=name, title=title, data=data, notes=notes, flags=flags)


def _pairs_table(runs: Mapping[str, Result]) -> Table:
    rows = []
    for first, second in combinations(runs, 2):
        _require_same_scans(runs[first], runs[second])
        parts = subject_differences(runs[first].predictions, runs[second].predictions)
        rows.append((first, second, parts.sum(), sign_flip_p(parts)))
    data = pd.DataFrame(rows, columns=["first", "second", "difference", "p"])
    note = (
        "The difference is the first accuracy less the second. p is from a two-sided permutation "
        f"test that swaps whole subjects; Holm's method corrects it for the {len(rows)} "
        f"comparison{'s' * (len(rows) > 1)} here."
    )
    return Table(
        name="pairs",
        title="Paired tests",
        data=data.assign(p_holm=holm(data["p"].to_numpy())),
        notes=[note],
        flags={"leaky": False},
    )


def _require_same_scans(first: Result, second: Result) -> None:
    keys = ["scan", "subject", "label", "synthetic", "checksum"]
    ours, theirs = (
        set(run.predictions[keys].itertuples(index=False, name=None)) for run in (first, second)
    )
    if differing := sorted({scan for scan, *_ in ours ^ theirs}):
        raise UserError(
            f"{first.folder} and {second.folder} were tested on different scans ({len(ours):,} and "
            f"{len(theirs):,}), so they can't be paired: {len(differing):,} differ in name, "
            f"subject, label or contents, such as {differing[0]}. Run both on the same scans, or "
            "pass --unpaired for the table alone."
        )
