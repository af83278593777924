"""What the charts of curves share: their arguments, marks, axes and legend."""

import math
from bisect import bisect_left
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple, TypeAlias

from matplotlib.axes import Axes
from matplotlib.legend import Legend
from matplotlib.lines import Line2D

from tpfp._counts.decisions import OperatingPoint
from tpfp._counts.threshold_counts import ThresholdCounts
from tpfp._inputs.exact import python_number
from tpfp._inputs.options import check_choice, read_number
from tpfp._runtime.arrays import Array
from tpfp.plot._line import ThinnedLine
from tpfp.plot._text import drawable, verbatim

Models: TypeAlias = ThresholdCounts | Mapping[Any, ThresholdCounts]
Mark: TypeAlias = float | OperatingPoint | Literal["break_even"]
Marks: TypeAlias = Mark | Mapping[Any, Mark] | None

UNIT_RANGE = -0.02, 1.02  # so that a line along an edge is not hidden by the frame
_LEGEND_ID = "tpfp"


class Point(NamedTuple):
    label: str
    threshold: Any
    tp: float
    fp: float


class Model(NamedTuple):
    name: str
    counts: ThresholdCounts
    point: Point | None

    @property
    def positives(self) -> Any:
        return self.counts.tp.item(-1)

    @property
    def negatives(self) -> Any:
        return self.counts.fp.item(-1)

    @property
    def running_totals(self) -> tuple[Array, Array]:
        """TP and FP from the origin on."""
        return self.counts._points.tp, self.counts._points.fp

    def label(self, detail: str) -> str:
        return f"{self.name} ({detail})" if self.name else detail


def read_models(counts: Models, mark: Marks) -> list[Model]:
    named = dict(counts) if isinstance(counts, Mapping) else {"": counts}
    if not named:
        raise ValueError("counts is empty; at least one model is needed.")
    for value in named.values():
        if not isinstance(value, ThresholdCounts):
            raise TypeError(
                "counts must be a result of tpfp.evaluate, or a dict of them by name, "
                f"not a {type(value).__name__}."
            )
    marks = mark if isinstance(mark, Mapping) else dict.fromkeys(named, mark)
    if unknown := [name for name in marks if name not in named]:
        raise ValueError(f"mark names {unknown[0]!r}, but the models are {[*named]}.")
    return [Model(drawable(name), one, _point(one, marks.get(name))) for name, one in named.items()]


def _point(counts: ThresholdCounts, mark: Mark | None) -> Point | None:
    if mark is None:
        return None
    if isinstance(mark, str):
        check_choice("mark", mark, ("break_even",))
        value, tp, fp = counts.break_even(), counts.tp, counts.fp
        cut = bisect_left(range(len(tp)), tp[-1], key=lambda i: tp[i] + fp[i])
        threshold = python_number(counts.thresholds[cut])
        return Point(f"break-even {value:.3f}", threshold, value * tp[-1], (1 - value) * tp[-1])
    threshold = (
        mark.threshold
        if isinstance(mark, OperatingPoint)
        else read_number("mark", mark, any_size=True)
    )
    matrix = counts.at(threshold)
    shown = f"{threshold:.4g}" if isinstance(threshold, float) else threshold
    return Point(f"threshold {shown}", threshold, matrix.tp, matrix.fp)


def share(part: Any, whole: float) -> Any:
    return part / (whole or math.nan)


def axes_or_new(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    from matplotlib import pyplot  # only here, so that servers can keep to `Figure`

    return pyplot.subplots(layout="constrained")[1]


def add_curve(ax: Axes, x: Array, y: Array, label: str, **style: Any) -> Line2D:
    if "color" not in style:
        (probe,) = ax.plot([], [])  # the public way to the axes' next colour
        probe.remove()
        style["color"] = probe.get_color()
    return _listed(ax.add_line(ThinnedLine(x, y, label=label, **style)))


def add_dots(ax: Axes, x: list[float], y: list[float], label: str, color: Any) -> None:
    _listed(*ax.plot(x, y, "o", color=color, markeredgecolor="white", zorder=3, label=label))


def add_chance(ax: Axes, start: float, end: float, color: Any = None) -> None:
    """Draw the line of a model that guesses, unless the axes have it already."""
    drawn = [line.get_ydata() for line in ax.lines if line.get_label() == "chance"]
    if not any(list(heights) == [start, end] for heights in drawn):  # type: ignore[arg-type]
        color = color or "0.55"
        ax.plot([0, 1], [start, end], "--", color=color, linewidth=1, zorder=1, label="chance")


def _listed(line: Line2D) -> Line2D:
    """Tag a line for the legend, which by itself skips a label that starts with an underscore."""
    vars(line)[_LEGEND_ID] = True
    return line


def finish(ax: Axes, x_label: str, y_label: str, legend_at: Any, columns: int = 1) -> Legend:
    """Label the axes, and list these curves with whatever the axes showed before."""
    ax.set(xlabel=x_label, ylabel=y_label, ylim=UNIT_RANGE)
    ax.grid(visible=True, alpha=0.25)
    ours = [line for line in ax.lines if _LEGEND_ID in vars(line)]
    others = {
        label: handle
        for handle, label in zip(*ax.get_legend_handles_labels(), strict=True)
        if handle not in ours
    }
    labels = [str(line.get_label()) for line in ours]
    legend = ax.legend(
        [*ours, *others.values()],
        [*labels, *others],
        loc=legend_at,
        ncols=columns,
        fontsize="small",
    )
    properties = verbatim(labels)
    for text in legend.get_texts()[: len(ours)]:
        text.set(**properties)
    return legend
