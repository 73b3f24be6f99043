"""Tables I to IV and Figures 6 to 11 of Hariri et al. (2021)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import pandas as pd

from fer3d import Study, StudyRequest, UserError, load_experiment
from fer3d_plugins.reports.exhibits import RECALL, Confusion, Curves, Exhibit, Table
from fer3d_plugins.reports.run_page import class_bars
from fer3d_plugins.studies.folder import publish
from fer3d_plugins.studies.papers import Paper, load_rows
from fer3d_plugins.studies.rows import Rows, run_rows

SOURCE = "covariance/systems"
WORDS = "streams.*.quantizer.words"
QUICK = {"protocol.subjects": 20, "protocol.folds": 3}
#: The paper's best system, then what stands in for it if AlexNet's weights can't be had.
BEST = ("vgg16_depth+alexnet_depth+shallow", "vgg16_depth+shallow")
_NETWORKS = {"vgg16": "VGG-16", "alexnet": "AlexNet"}
#: The paper's number for each exhibit, on BU-3DFE and on Bosphorus.
_NUMBERS = {
    "table1_2_accuracy": ("Table I", "Table II"),
    "table3_4_expressions": ("Table III", "Table IV"),
    "figure6_expressions": ("Figure 6a", "Figure 6b"),
    "figure7_8_confusion": ("Figure 7", "Figure 8"),
    "figure9_10_vgg16": ("Figure 9a", "Figure 10a"),
    "figure9_10_alexnet": ("Figure 9b", "Figure 10b"),
    "figure11_both": ("Figure 11a", "Figure 11b"),
}


def reproduce(quick: bool, request: StudyRequest) -> Study:
    # Setting WORDS picks the tables' size. The curves still need the whole axis.
    axis = {f"sweep.{WORDS}": load_experiment(SOURCE).sweep[WORDS]}
    with_axis = replace(request, settings=axis | dict(request.settings))
    study = load_rows(SOURCE, {"streams", WORDS}, QUICK if quick else None, with_axis)
    sizes = study.sweep[WORDS]
    words = {stream["quantizer"]["words"] for stream in study.to_table()["streams"].values()}
    if len(words) > 1 or not words.issubset(sizes):
        raise UserError(
            f"{WORDS}: the tables need one codebook size for all streams, out of {sizes}, but it "
            f"is {sorted(words)}. Set this key to one of them."
        )
    experiments = {f"{'+'.join(p['streams'])}-{p[WORDS]}": one for p, one in study.variants}
    systems = ["+".join(streams) for streams in study.sweep["streams"]]
    paper = Paper.beside("covariance", study)
    with run_rows(experiments, request) as rows:
        exhibits = [
            replace(one, title=f"As in {_number(one.name, study.dataset.name)}: {one.title}")
            for one in _Exhibits(rows, paper, systems, sizes, words.pop()).all()
        ]
        return publish(paper.findings(rows, exhibits, quick, request), rows.folder)


def _number(exhibit: str, dataset: str) -> str:
    first, second = _NUMBERS[exhibit]
    either = f"{first} or {second.split()[1]}"
    return {"bu3dfe": first, "bosphorus": second}.get(dataset, either)


def _networks(system: str) -> set[str]:
    return {stream.partition("_")[0] for stream in system.split("+")} - {"shallow"}


def _label(system: str) -> str:
    """From "vgg16_depth+shallow" to "VGG-16 (depth) + shallow"."""
    streams = system.split("+")
    by_map: dict[str, list[str]] = {}
    for network, _, image in (one.partition("_") for one in streams if one != "shallow"):
        by_map.setdefault(image, []).append(_NETWORKS.get(network, network))
    parts = [f"{' + '.join(networks)} ({image})" for image, networks in by_map.items()]
    return " + ".join(parts + ["shallow"] * ("shallow" in streams)) if parts else "Shallow"


@dataclass(frozen=True)
class _Exhibits:
    rows: Rows
    paper: Paper
    systems: Sequence[str]
    sizes: Sequence[int]
    #: The codebook size of every exhibit but the curves. It is fixed before any row runs.
    words: int

    def all(self) -> Iterator[Exhibit]:
        yield self._accuracy()
        ran = [s for s in self.systems if self._row(s) in self.rows.results]
        best = next((system for system in BEST if system in ran), None)
        if shown := [system for system in ("shallow", best) if system in ran]:
            yield self._recalls([s for s in dict.fromkeys([*shown, BEST[0]]) if s in self.systems])
        if best:
            yield from self._figures_of(best)
        yield from self._curves("figure9_10_vgg16", {"vgg16"})
        yield from self._curves("figure9_10_alexnet", {"alexnet"})
        yield from self._curves("figure11_both", {"vgg16", "alexnet"})

    def _row(self, system: str) -> str:
        return f"{system}-{self.words}"

    def _published_recalls(self, system: str) -> dict[str, float]:
        recalls = self.paper.published.get("recall", {}).get(system, {})
        return {label: recall / 100 for label, recall in recalls.items()}

    def _accuracy(self) -> Table:
        data = pd.DataFrame(
            {
                "system": _label(system),
                **self.rows.scores(self._row(system)),
                "mean_recall": self.rows.mean_recall(self._row(system)),
            }
            for system in self.systems
        )
        if self.paper.published:
            data["published"] = pd.Series(self.systems).map(self.paper.published["rate"]) / 100
        notes = [f"Codebooks of {self.words:,} words."]
        if data["accuracy"].isna().any():
            notes.append("A row without an accuracy was not run.")
        return Table(name="table1_2_accuracy", title="accuracy by system", data=data, notes=notes)

    def _recalls(self, systems: Sequence[str]) -> Table:
        lines = []
        for system in systems:
            result = self.rows.results.get(self._row(system))
            sources = {"obtained": result.metrics["recall"]} if result else {"not run": {}}
            if published := self._published_recalls(system):
                sources["published"] = published
            for source, recalls in sources.items():
                figures = {RECALL + label: recall for label, recall in recalls.items()}
                lines.append({"system": _label(system), "source": source, **figures})
        data = pd.DataFrame(lines)
        data["mean_recall"] = data.iloc[:, 2:].mean(axis=1)
        return Table(name="table3_4_expressions", title="recall by expression (%)", data=data)

    def _figures_of(self, system: str) -> Iterator[Exhibit]:
        result, notes = self.rows.results[self._row(system)], [f"{_label(system)}."]
        if system != BEST[0]:
            notes.append(f"It stands in for the paper's {_label(BEST[0])}, which was not run.")
        bars = class_bars(
            result, name="figure6_expressions", title="recall by expression", notes=notes
        )
        if published := self._published_recalls(system):
            bars.data["published"] = bars.data["class"].map(published)
        yield bars
        title = "confusion matrix"
        yield Confusion.of(result.confusion, name="figure7_8_confusion", title=title, notes=notes)

    def _curves(self, name: str, networks: set[str]) -> Iterator[Curves]:
        deep = [system for system in self.systems if _networks(system) == networks]
        if not any(f"{s}-{size}" in self.rows.results for s in deep for size in self.sizes):
            return
        data = pd.DataFrame(
            {"system": _label(system), "words": size, **self.rows.scores(f"{system}-{size}")}
            for system in (
                *deep,
                *(s for s in self.systems if s == "shallow" and len(networks) < 2),
            )
            for size in self.sizes
        )
        title = "accuracy against codebook size"
        yield Curves(name=name, title=title, data=data, x_label="Words in each codebook")
