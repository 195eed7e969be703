"""The report's charts, as SVG images that need no other file."""

import base64
import io
import warnings
from typing import Any, NamedTuple

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from specseek.evaluation.report import HEADLINE, Report
from specseek.evaluation.runs import DEFAULT, DEPTH

_COLORS = ("#1f5fbf", "#d9822b", "#6b9e78", "#9467bd", "#8c8c8c")
_KINDS_DRAWN = 12
# Text stays text, so that the browser's fonts draw Chinese, and a `$` in a name starts no formula.
_STYLE: Any = {"svg.fonttype": "none", "svg.hashsalt": "specseek", "text.parse_math": False, "font.size": 10}


class Chart(NamedTuple):
    caption: str
    source: str  # a data URL


@matplotlib.rc_context(_STYLE)
def recall_curves(report: Report) -> Chart | None:
    curves = {name: system.overall.recall_curve for name, system in report.systems.items() if _is_drawn(name)}
    if not curves[DEFAULT]:
        return None
    axes = _axes()
    for (name, curve), color in zip(curves.items(), _COLORS, strict=False):
        axes.plot(range(1, DEPTH + 1), curve, label=name, color=color, linewidth=2.5 if name == DEFAULT else 1.5)
    axes.set(xticks=[1, 5, 10, 15, DEPTH], xlim=(1, DEPTH))
    return _chart(axes, "Recall by the number of results")


@matplotlib.rc_context(_STYLE)
def kind_bars(report: Report) -> Chart | None:
    kinds = [kind for kind, each in report.systems[DEFAULT].by_kind.items() if each.recall_curve][:_KINDS_DRAWN]
    if len(kinds) < 2:
        return None
    axes, names = _axes(), list(filter(_is_drawn, report.systems))[: len(_COLORS)]
    width = 0.8 / len(names)
    for number, (name, color) in enumerate(zip(names, _COLORS, strict=False)):
        values = [report.systems[name].by_kind[kind].measures[HEADLINE].value for kind in kinds]
        places = [place - 0.4 + width * (number + 0.5) for place in range(len(kinds))]
        axes.bar(places, values, width, label=name, color=color)
    labels = [" ".join(filter(str.isprintable, kind.split()))[:14] for kind in kinds]
    axes.set_xticks(range(len(kinds)), labels, rotation=30 if sum(map(len, labels)) > 50 else 0)
    return _chart(axes, "Recall@5 by kind of query")


def _is_drawn(system: str) -> bool:
    return not system.startswith("without-")


def _axes() -> Axes:
    axes = Figure(figsize=(5.6, 3.4), layout="constrained").subplots()
    axes.set(ylim=(0, 1.02), axisbelow=True)
    axes.grid(axis="y", color="#dde2e9")
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def _chart(axes: Axes, caption: str) -> Chart:
    figure = axes.get_figure(root=True)
    assert figure is not None
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    image = io.BytesIO()
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # about glyphs that it only measures
        figure.savefig(image, format="svg", metadata={"Date": None, "Creator": None})
    return Chart(caption, "data:image/svg+xml;base64," + base64.b64encode(image.getvalue()).decode())
