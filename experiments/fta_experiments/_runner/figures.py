"""Figures as data: panels of lines, each a mean over runs with its bootstrap band."""

import io
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from PIL import Image

from fta_experiments._runner.bootstrap import HUGE, bounded, interval, resampled_means

_OKABE_ITO = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999"]
_LEVEL_STYLES = [":", "--", "-.", (0, (1, 4))]


@dataclass(frozen=True)
class Line:
    """`samples` has shape (runs, points). `diverged` counts runs: in all, or at each point.

    Lines with one `label` share a colour. A `variant` is dashed, and named after the label. `dots` are not joined.
    """

    label: str
    x: Any
    samples: Any
    diverged: Any = 0
    variant: str = ""
    dots: bool = False

    @property
    def name(self) -> str:
        return f"{self.label}, {self.variant}" if self.variant else self.label

    def table(self) -> Any:
        mean = bounded(self.samples).mean(axis=0)
        band = np.vstack([mean, interval(resampled_means(self.samples))])
        mean, low, high = np.where(np.abs(band) > HUGE**0.5, np.copysign(np.inf, band), band)
        columns = {"line": self.name, "x": self.x, "mean": mean, "low": low, "high": high}
        return pd.DataFrame(columns | {"runs": len(self.samples), "diverged": self.diverged})


@dataclass(frozen=True)
class Panel:
    """`log` holds the letters of the logarithmic axes. `levels` are labelled horizontal lines."""

    title: str
    xlabel: str
    ylabel: str
    lines: Sequence[Line]
    log: str = ""
    top: float | None = None
    levels: Mapping[str, float] = field(default_factory=dict)


def curve(label: str, runs: Any, x: Any, column: str, variant: str = "") -> Line:
    """The mean of the runs' curves."""
    return Line(label, x, np.stack(runs[column]), int(runs["diverged"].sum()), variant)


def across(label: str, runs: Any, x: str, column: str, variant: str = "") -> Line:
    """The mean of one measure at each value of the setting `x`."""
    table = runs.pivot(index="seed", columns=x, values=column)
    return Line(
        label, table.columns.to_numpy(), table.to_numpy(), runs.groupby(x)["diverged"].sum().to_numpy(), variant
    )


def _draw_line(axes: Axes, line: Line, colour: Any, row: int, top: float | None) -> Any:
    table, swept = line.table(), np.ndim(line.diverged) > 0
    # A mean beyond the frame is drawn just outside it, so that the line visibly leaves.
    shown = table[["mean", "low", "high"]].clip(upper=None if top is None else 2 * top)
    name = line.name + (f" ({line.diverged} of {len(line.samples)} diverged)" if not swept and line.diverged else "")
    style: dict[str, Any] = {"linestyle": "--" if line.variant else "-", "marker": "." * (swept or len(table) == 1)}
    if line.dots:
        style = {"linestyle": "", "marker": ".", "markersize": 2}
    axes.plot(table["x"], shown["mean"], color=colour, linewidth=1.2, label=name.replace("$", r"\$"), **style)
    axes.fill_between(table["x"], shown["low"], shown["high"], color=colour, alpha=0.18, linewidth=0)
    for point in table[(table["diverged"] > 0) & swept].itertuples():
        mark = "×" if point.diverged == point.runs else str(point.diverged)
        place = axes.get_xaxis_transform()
        axes.text(point.x, 0.97 - 0.04 * row, mark, transform=place, color=colour, size=7, ha="center", va="center")
    return table


def _draw_panel(axes: Axes, panel: Panel) -> Any:
    labels = list(dict.fromkeys(line.label for line in panel.lines))
    palette = _OKABE_ITO if len(labels) <= len(_OKABE_ITO) else colormaps["turbo"](np.linspace(0, 1, len(labels)))
    axes.set(xlabel=panel.xlabel, ylabel=panel.ylabel)
    axes.set_title(panel.title, size=10, parse_math=False)
    axes.set(**{f"{letter}scale": "log" for letter in panel.log})
    if "x" not in panel.log:
        axes.locator_params(axis="x", nbins=6)  # More labels of five digits would touch.
    axes.spines[["top", "right"]].set_visible(False)
    table = pd.concat(
        _draw_line(axes, line, palette[labels.index(line.label)], row, panel.top)
        for row, line in enumerate(panel.lines)
    )
    for number, (label, level) in enumerate(panel.levels.items()):
        style = _LEVEL_STYLES[number % len(_LEVEL_STYLES)]
        axes.axhline(level, color="0.35", linewidth=0.8, linestyle=style, label=label)
    if panel.top is not None:
        lowest = min(table["low"].min(), *panel.levels.values(), 0.99 * panel.top)
        axes.set_ylim(
            lowest / (panel.top / lowest) ** 0.05 if "y" in panel.log else 1.05 * lowest - 0.05 * panel.top, panel.top
        )
    axes.legend(fontsize=7, loc="upper center", bbox_to_anchor=(0.5, -0.2), ncols=2, frameon=False)
    return table.assign(panel=panel.title)


def draw(panels: Sequence[Panel]) -> tuple[bytes, Any]:
    """A PNG file's bytes, and a table of every point in it."""
    columns = 2 if len(panels) == 4 else min(len(panels), 3)
    rows = math.ceil(len(panels) / columns)
    legend_rows = max(len(panel.lines) + len(panel.levels) + 1 for panel in panels) // 2
    figure = Figure(figsize=(max(4.2 * columns, 6), (3.2 + 0.15 * legend_rows) * rows + 0.3), layout="constrained")
    table = pd.concat(_draw_panel(figure.add_subplot(rows, columns, 1 + i), panel) for i, panel in enumerate(panels))
    if table["runs"].max() > 1:
        counts = " or ".join(map(str, sorted(set(table["runs"]) - {1})))
        note = f"95% bootstrap interval of the mean of {counts} runs"
        if any(np.ndim(line.diverged) and np.any(line.diverged) for panel in panels for line in panel.lines):
            note += ". Along the top: how many diverged (× for all)"
        figure.legend([Patch(color="0.8")], [note], loc="outside lower center", fontsize=8, frameon=False)
    full, small = io.BytesIO(), io.BytesIO()
    figure.savefig(full, format="png", dpi=100)
    Image.open(full).convert("RGB").quantize(256, Image.Quantize.FASTOCTREE).save(small, "png", optimize=True)
    return small.getvalue(), table
