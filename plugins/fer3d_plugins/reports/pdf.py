"""Exhibits as PDF figures."""

import io
import textwrap
from collections.abc import Sequence
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.transforms import offset_copy

from fer3d_plugins.reports.exhibits import Bars, Confusion, Curves, percent, printable

_INK, _FAINT, _RULE = "#17202b", "#5d6877", "#e1e5ea"
_COLOURS = ("#1f5fbf", "#d9730d", "#13876b", "#b5377f", "#6b7280", "#7a52c7", "#a38a00", "#2aa1c9")
_MARKERS = "osD^vPX*"
_STYLE: dict[Any, Any] = {
    "text.parse_math": False,
    "pdf.fonttype": 42,  # Publishers refuse Type 3 fonts.
    "font.size": 8,
    "text.color": _INK,
    "axes.edgecolor": _FAINT,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": _RULE,
    "grid.linewidth": 0.6,
    "legend.frameon": False,
}


def as_pdf(exhibit: Bars | Curves | Confusion, notes: Sequence[str]) -> bytes:
    """`notes` stand under the figure, so that they go wherever it is pasted."""
    with matplotlib.rc_context():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(_STYLE)
        figure = Figure(figsize=(5.6, 3.6), layout="constrained")
        axes = figure.add_subplot()
        if isinstance(exhibit, Bars):
            _bars(axes, exhibit)
        elif isinstance(exhibit, Curves):
            _curves(figure, axes, exhibit)
        else:
            _confusion(axes, exhibit)
        title = textwrap.fill(printable(exhibit.title), 72)
        figure.suptitle(title, x=0.01, ha="left", size=9, weight="bold")
        footnote = textwrap.fill(printable(" ".join(notes)), 112)
        figure.text(0.01, -0.01, footnote, va="top", size=6.5, color=_FAINT)
        file = io.BytesIO()
        figure.savefig(file, format="pdf", bbox_inches="tight", metadata={"CreationDate": None})
    return file.getvalue()


def _legend(axes: Axes) -> None:
    # A legend of the figure would land on the footnote, once the page is cut to fit.
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.16), ncols=2)


def _spread(rows: pd.DataFrame) -> np.ndarray:
    ends = np.array([rows["ci95_low"], rows["ci95_high"]]) - rows["accuracy"].to_numpy()
    return 100 * np.abs(ends)


def _bars(axes: Axes, bars: Bars) -> None:
    data, places = bars.data, np.arange(len(bars.data))
    axes.barh(places, 100 * data["accuracy"], 0.6, color="#9dbbe8", label="Obtained")
    axes.errorbar(
        100 * data["accuracy"],
        places,
        xerr=_spread(data),
        fmt="none",
        color=_INK,
        lw=0.8,
        capsize=2,
    )
    if "published" in data:
        axes.plot(
            100 * data["published"],
            places,
            "D",
            color=_COLOURS[1],
            label="Published",
            clip_on=False,
        )
        _legend(axes)
    for place, share in enumerate(data["accuracy"]):
        axes.text(
            110, place, "not run" if pd.isna(share) else percent(share), ha="right", va="center"
        )
    axes.set_yticks(places, [printable(name) for name in data.iloc[:, 0]])
    axes.set(xlim=(0, 100), ylim=(len(data) - 0.4, -0.6), xlabel="Accuracy (%), with 95% intervals")
    axes.grid(axis="x")


def _curves(figure: Figure, axes: Axes, curves: Curves) -> None:
    lines, ticks, places = curves.lines(), curves.y_ticks(), curves.x_values()
    if curves.is_logarithmic():
        axes.set_xscale("log")
        axes.minorticks_off()
    axes.plot(places, [ticks[0]] * len(places), alpha=0)  # Shifted lines don't set the limits.
    for number, (name, line) in enumerate(lines):
        shift = 3 * (number - (len(lines) - 1) / 2)
        drawn = axes.errorbar(
            line["x"],
            100 * line["accuracy"],
            yerr=_spread(line),
            label=f" {printable(name)}",  # A legend leaves out names that start with "_".
            color=_COLOURS[number % len(_COLOURS)],
            marker=_MARKERS[number % len(_MARKERS)],
            markersize=3.5,
            lw=1.3,
            elinewidth=0.7,
            clip_on=False,
            transform=offset_copy(axes.transData, figure, shift, 0, "points"),
        )
        drawn.lines[2][0].set_alpha(0.45)
    axes.set_xticks(places, [f"{place:g}" for place in places])
    axes.set(yticks=ticks, ylim=(ticks[0], ticks[-1]), xlabel=printable(curves.x_label))
    axes.set_ylabel("Accuracy (%), with 95% intervals")
    axes.grid(axis="y")
    if len(lines) > 1:
        _legend(axes)


def _confusion(axes: Axes, confusion: Confusion) -> None:
    shares = np.array([[cell["share"] for cell in row] for row in confusion.rows()])
    shades = LinearSegmentedColormap.from_list("shades", ["#f4f7fb", _COLOURS[0]])
    axes.pcolormesh(shares, cmap=shades, vmin=0, vmax=1, edgecolors="white", linewidth=1.5)
    for row, (_, *texts) in enumerate(confusion.cells()[1:]):
        for column, text in enumerate(texts):
            colour = "white" if shares[row, column] > 0.7 else _INK
            text = text.replace(" ", "\n")
            axes.text(column + 0.5, row + 0.5, text, ha="center", va="center", color=colour)
    names, centres = [printable(name) for name in confusion.classes], np.arange(len(shares)) + 0.5
    axes.set_xticks(centres, names, rotation=30, ha="right", rotation_mode="anchor")
    axes.set_yticks(centres, names)
    axes.set(xlabel="Predicted (% of each true class)", ylabel="True", ylim=(len(shares), 0))
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
