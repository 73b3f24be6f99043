"""Tables and figures as data. The HTML, LaTeX, PDF and terminal writers all start from these."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from fer3d import accuracy_interval

MISSING = "\N{EN DASH}"
RECALL = "recall_"
_PERCENT = ("accuracy", "mean_recall", "published", "difference")
_HEADINGS = {"ci95_low": "95% interval", "p": "p", "p_holm": "p, Holm"}


def scored(predictions: pd.DataFrame) -> dict[str, float]:
    """The columns that stand for a set of predictions in any exhibit."""
    low, high = accuracy_interval(predictions)
    accuracy = (predictions["label"] == predictions["predicted"]).mean()
    return {"accuracy": float(accuracy), "ci95_low": low, "ci95_high": high}


def printable(value: Any) -> str:
    """Text on one line, without the control characters that terminals, XML and TeX act on."""
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
    return "".join(
        letter if letter.isprintable() else " " if letter.isspace() else "\ufffd" for letter in text
    )


def percent(share: float, digits: int = 1) -> str:
    # Equal shares that were summed differently must round alike.
    return MISSING if pd.isna(share) else f"{round(100 * share, 9):.{digits}f}"


@dataclass(frozen=True, kw_only=True, eq=False)
class Exhibit:
    kind: ClassVar[str]
    #: The stem of its files.
    name: str
    title: str
    #: The numbers, as its CSV file holds them. Accuracies run from 0 to 1.
    data: pd.DataFrame
    notes: Sequence[str] = ()
    #: Its CSV file's columns of flags, such as `leaky`, where they differ from the whole study's.
    flags: Mapping[str, Any] = field(default_factory=dict)

    def cells(self) -> list[list[str]]:
        """The data as a reader sees it, with the headings first."""
        columns = [self._column(name) for name in self.data.columns if name != "ci95_high"]
        return [list(row) for row in zip(*columns, strict=True)]

    def numeric(self) -> list[bool]:
        """Which columns of `cells` hold numbers."""
        shown = self.data.drop(columns="ci95_high", errors="ignore")
        return [pd.api.types.is_numeric_dtype(values) for _, values in shown.items()]

    def _column(self, name: str) -> list[str]:
        values = self.data[name]
        heading = name if "." in name else name.replace("_", " ").capitalize()
        heading = _HEADINGS.get(name, heading)
        if name == "ci95_low":
            ends = zip(values, self.data["ci95_high"], strict=True)
            texts = [MISSING if pd.isna(a) else f"{percent(a)} to {percent(b)}" for a, b in ends]
        elif name in ("p", "p_holm"):
            texts = [f"{p:.3f}" if p >= 0.001 else "<0.001" for p in values]
        elif name.startswith(RECALL):
            heading, texts = name.removeprefix(RECALL), [percent(share) for share in values]
        elif name in _PERCENT:
            heading += " (points)" if name == "difference" else " (%)"
            texts = [percent(share, 2 if name == "published" else 1) for share in values]
        elif pd.api.types.is_numeric_dtype(values):
            texts = [MISSING if pd.isna(value) else f"{value:,.10g}" for value in values]
        else:
            texts = list(values.fillna(MISSING))
        return [printable(text) for text in (heading, *texts)]


class Table(Exhibit):
    kind = "table"


class Bars(Exhibit):
    """A bar for each row, named by the first column. It has `scored`'s, and maybe `published`."""

    kind = "bars"


@dataclass(frozen=True, kw_only=True, eq=False)
class Curves(Exhibit):
    """A line for each value of the first column, over the second. The others are `scored`'s."""

    kind = "curves"
    x_label: str

    def lines(self) -> list[tuple[str, pd.DataFrame]]:
        """Each line's name, and its points in order, with their place as `x`."""
        series, x = self.data.columns[:2]
        points = self.data.assign(x=self.data[x]).dropna(subset="accuracy")
        return [(str(n), line.sort_values("x")) for n, line in points.groupby(series, sort=False)]

    def x_values(self) -> np.ndarray:
        return np.unique(self.data.iloc[:, 1].to_numpy(float))

    def is_logarithmic(self) -> bool:
        values = self.x_values()
        return bool(values[0] > 0 and values[-1] >= 16 * values[0] and len(values) > 2)

    def y_ticks(self) -> list[int]:
        """Round percentages that enclose every interval."""
        low, high = 100 * self.data["ci95_low"].min(), 100 * self.data["ci95_high"].max()
        step = next(step for step in (1, 2, 5, 10, 20) if high - low <= 6 * step)
        first = min(int(low // step) * step, 100 - step)
        return list(range(first, max(int(np.ceil(high / step)) * step, first + step) + 1, step))


@dataclass(frozen=True, kw_only=True, eq=False)
class Confusion(Exhibit):
    """A row for each pair of `label` and `predicted`: `count`, `share`, and maybe `published`."""

    kind = "confusion"

    @classmethod
    def of(
        cls, counts: pd.DataFrame, published: pd.DataFrame | None = None, **fields: Any
    ) -> "Confusion":
        """From square tables with a row for each true label."""
        grids = {"count": counts, "share": counts.div(counts.sum(axis=1), axis=0)}
        if published is not None:
            grids["published"] = published.reindex(index=counts.index, columns=counts.columns)
        pairs = pd.MultiIndex.from_product([counts.index] * 2, names=["label", "predicted"])
        data = pd.DataFrame({name: grid.to_numpy().ravel() for name, grid in grids.items()}, pairs)
        return cls(data=data.reset_index(), **fields)

    @property
    def classes(self) -> list[str]:
        return list(self.data["label"].unique())

    def rows(self) -> list[list[dict[Any, Any]]]:
        return [row.to_dict("records") for _, row in self.data.groupby("label", sort=False)]

    def cells(self) -> list[list[str]]:
        def text(cell: dict[Any, Any]) -> str:
            beside = f" ({percent(cell['published'], 2)})" if "published" in cell else ""
            return percent(cell["share"]) + beside

        return [
            ["True \\ predicted (%)", *map(printable, self.classes)],
            *([printable(row[0]["label"]), *map(text, row)] for row in self.rows()),
        ]

    def numeric(self) -> list[bool]:
        return [False, *(True for _ in self.classes)]
