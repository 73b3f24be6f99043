"""A study's folder: guarding what it holds, and writing the tables, figures and page."""

import hashlib
import json
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fer3d import Result, Study, UserError, sole_writer, write_atomically, write_table
from fer3d_plugins.reports.exhibits import Bars, Confusion, Curves, Exhibit, Table
from fer3d_plugins.reports.html import render
from fer3d_plugins.reports.latex import as_latex
from fer3d_plugins.reports.terminal import as_text, paragraph

ROWS, PAGE, MANIFEST = "rows", "report.html", "study.json"
_RESULTS = ("*.csv", "*.tex", "*.pdf", PAGE, f"{ROWS}/*/metrics.json")


@dataclass(frozen=True)
class Findings:
    title: str
    #: The runs behind the exhibits.
    results: Sequence[Result]
    exhibits: Sequence[Exhibit]
    #: What holds for every exhibit.
    notes: Sequence[str] = ()
    #: What every display must say, beyond the runs' own caveats.
    warnings: Sequence[str] = ()

    def caveats(self) -> list[str]:
        """A comparison may mix kinds of run. Its rows then say which are which."""
        first, *others = (result.caveats for result in self.results)
        shared = [caveat for caveat in first if all(caveat in some for some in others)]
        return [*shared, *self.warnings]

    def study(self, folder: Path | None) -> Study:
        tables = [as_text(exhibit) for exhibit in self.exhibits if isinstance(exhibit, Table)]
        lines = [*map(paragraph, (*self.caveats(), *self.notes))]
        lines += [f"Tables and figures: {folder / PAGE}"] if folder else []
        text = "\n\n".join([*tables, "\n".join(lines)]).strip()
        return Study({exhibit.name: exhibit.data for exhibit in self.exhibits}, text, folder)


@contextmanager
def study_folder(out: Path, identity: Any, overwrite: bool) -> Iterator[Path]:
    """A folder that holds nothing, or earlier work on a study with this `identity`."""
    folder = out.absolute()
    folder.mkdir(parents=True, exist_ok=True)
    with sole_writer(folder):
        key = hashlib.sha256(json.dumps(identity, sort_keys=True, default=str).encode()).hexdigest()
        earlier = _manifest(folder)
        if earlier.get("identity") != key:
            if not overwrite and any(any(folder.glob(pattern)) for pattern in _RESULTS):
                raise UserError(
                    f"{folder}: it already holds results from other data or settings. Choose "
                    "another --out, or pass --overwrite."
                )
            _remove_published(folder)
            if earlier and (folder / ROWS).exists():
                shutil.rmtree(folder / ROWS)
            write_atomically(folder / MANIFEST, json.dumps({"identity": key}))
        yield folder


def _manifest(folder: Path) -> dict[str, Any]:
    with suppress(OSError, ValueError):
        found = json.loads((folder / MANIFEST).read_bytes())
        if isinstance(found, dict) and "identity" in found:
            return found
    return {}


def _remove_published(folder: Path) -> None:
    listed = _manifest(folder).get("files", [])
    for file in folder.iterdir():
        if file.name in listed:
            file.unlink()


def publish(findings: Findings, folder: Path) -> Study:
    """A CSV file for each exhibit, LaTeX for tables, PDF for figures, and one page for all."""
    files = {exhibit.name: _file_names(exhibit) for exhibit in findings.exhibits}
    _remove_published(folder)
    written = [PAGE, *(name for names in files.values() for name in names)]
    write_atomically(folder / MANIFEST, json.dumps(_manifest(folder) | {"files": written}))
    results, caveats = findings.results, findings.caveats()
    flags = {flag: any(r.metrics[flag] for r in results) for flag in results[0].flags}
    for exhibit in findings.exhibits:
        notes = [*caveats, *exhibit.notes, *findings.notes]
        marked = exhibit.data.assign(**{**flags, **exhibit.flags})
        write_table(marked, folder / f"{exhibit.name}.csv")
        if isinstance(exhibit, Table | Confusion):
            write_atomically(folder / f"{exhibit.name}.tex", as_latex(exhibit, notes))
        if isinstance(exhibit, Bars | Curves | Confusion):
            from fer3d_plugins.reports.pdf import as_pdf

            write_atomically(folder / f"{exhibit.name}.pdf", as_pdf(exhibit, notes))
    page = render(
        "study.html",
        title=findings.title,
        caveats=caveats,
        notes=findings.notes,
        exhibits=findings.exhibits,
        files=files,
        citations=list(dict.fromkeys(c for result in results for c in result.metrics["citations"])),
    )
    write_atomically(folder / PAGE, page)
    return findings.study(folder)


def _file_names(exhibit: Exhibit) -> list[str]:
    suffixes = {"table": ["tex"], "confusion": ["tex", "pdf"]}.get(exhibit.kind, ["pdf"])
    return [f"{exhibit.name}.{suffix}" for suffix in ("csv", *suffixes)]
