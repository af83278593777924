"""What the charts share: their arguments, axes, lines and legend, and how names are shown."""

import math
import re
from bisect import bisect_left
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cache
from itertools import pairwise
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from matplotlib import font_manager, rcParams
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.legend import Legend
from matplotlib.lines import Line2D

from tpfp._inputs.exact import python_number
from tpfp._inputs.options import check_choice, read_number
from tpfp._results.class_counts import ClassCounts
from tpfp._results.decisions import OperatingPoint
from tpfp._results.threshold_counts import ThresholdCounts
from tpfp._runtime.arrays import Array

Models: TypeAlias = ThresholdCounts | ClassCounts | Mapping[Any, ThresholdCounts]
Mark: TypeAlias = float | OperatingPoint | Literal["break_even"]
Marks: TypeAlias = Mark | Mapping[Any, Mark] | None

UNIT_RANGE = -0.02, 1.02  # so that a line along an edge is not hidden by the frame
_LEGEND_ID = "tpfp"
_COLUMNS_A_PIXEL = 4
_MARGIN_PIXELS = 16  # a thick line shows from just outside the frame
_FEWEST_COLUMNS = 4096  # vector formats have no pixels, and readers zoom into them
# XML forbids most of these, so an SVG file would not open, and no font draws the rest.
_UNDRAWABLE = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


class MarkedPoint(NamedTuple):
    label: str
    threshold: Any
    tp: float
    fp: float


class NamedCounts(NamedTuple):
    name: str
    counts: ThresholdCounts
    point: MarkedPoint | None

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


def read_models(counts: Models, mark: Marks) -> list[NamedCounts]:
    if isinstance(counts, ClassCounts):
        counts = {label: one for label, one in counts._by_label.items() if len(one.thresholds)}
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
    return [
        NamedCounts(drawable(name), one, _point(one, marks.get(name)))
        for name, one in named.items()
    ]


def _point(counts: ThresholdCounts, mark: Mark | None) -> MarkedPoint | None:
    if mark is None:
        return None
    if isinstance(mark, str):
        check_choice("mark", mark, ("break_even",))
        value = counts.break_even()
        tp = counts.tp
        fp = counts.fp
        cut = bisect_left(range(len(tp)), tp[-1], key=lambda i: tp[i] + fp[i])
        threshold = python_number(counts.thresholds[cut])
        return MarkedPoint(
            f"break-even {value:.3f}", threshold, value * tp[-1], (1 - value) * tp[-1]
        )
    threshold = (
        mark.threshold
        if isinstance(mark, OperatingPoint)
        else read_number("mark", mark, any_size=True)
    )
    matrix = counts.at(threshold)
    shown = f"{threshold:.4g}" if isinstance(threshold, float) else threshold
    return MarkedPoint(f"threshold {shown}", threshold, matrix.tp, matrix.fp)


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
    return _listed(ax.add_line(_ThinnedLine(x, y, label=label, **style)))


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
    ax.set(xlabel=x_label, ylabel=y_label)
    if ax.get_yscale() != "log":
        ax.set_ylim(UNIT_RANGE)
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


def thinned(x: Array, y: Array, edges: Array) -> Array:
    """Return the indices of the first, lowest, highest and last point in each column.

    `x` ascends, and `edges` part the columns. Those four points cover the same height in a column
    as all of its points do, and keep the segments that join it to its neighbours.
    """
    kept = set()
    for start, stop in pairwise([0, *x.searchsorted(edges).tolist(), len(x)]):
        if start < stop:
            column = y[start:stop]
            kept |= {start, start + int(column.argmin()), start + int(column.argmax()), stop - 1}
    return np.array(sorted(kept), np.intp)


class _ThinnedLine(Line2D):
    """Thinned again for each view, so that zooming in or a log scale brings the detail back."""

    def __init__(self, x: Array, y: Array, **style: Any) -> None:
        self._all_points = x, y
        self._edges = np.empty(0)
        super().__init__([], [], snap=False, **style)  # only short paths would snap to pixels
        self._thin(np.linspace(x[0], x[-1], _FEWEST_COLUMNS) if len(x) else self._edges)

    def draw(self, renderer: RendererBase) -> None:
        if self.axes is not None:
            box = self.axes.bbox.padded(_MARGIN_PIXELS)
            columns = max(_FEWEST_COLUMNS, int(_COLUMNS_A_PIXEL * box.width))
            pixels = np.linspace((box.x0, box.y0), (box.x1, box.y0), columns + 1)
            edges = np.sort(self.get_transform().inverted().transform(pixels)[:, 0])
            if not np.array_equal(edges, self._edges):  # new data would ask for another draw
                self._thin(edges)
        super().draw(renderer)

    def _thin(self, edges: Array) -> None:
        x, y = self._all_points
        kept = thinned(x, y, edges) if len(x) > _FEWEST_COLUMNS else slice(None)
        self._edges = edges
        self.set_data(x[kept], y[kept])


def drawable(name: object) -> str:
    """Return a name as text, with what cannot be drawn spelled out. A line break stays one."""
    return _UNDRAWABLE.sub(lambda found: ascii(found[0])[1:-1], str(name))


def shortened(name: str, longest: int) -> str:
    """Cut from the middle, as names often differ only at their ends."""
    text = drawable(name).replace("\n", " ")
    half = longest // 2
    return text if len(text) <= longest else f"{text[: half - 1]}…{text[-half:]}"


def verbatim(names: Iterable[str]) -> dict[str, Any]:
    """Return text properties under which `$` is a dollar and every installed script shows."""
    families = [*rcParams["font.family"]]
    default = font_manager.findfont(font_manager.FontProperties())
    lacking = _lacking(default, {char for name in names for char in name if char.isprintable()})
    while lacking:
        font = min(_installed(), key=lambda font: len(_lacking(font.fname, lacking)))
        if lacking == (lacking := _lacking(font.fname, lacking)):
            break  # Matplotlib warns of what no font has
        families.append(font.name)
    return {"parse_math": False, "usetex": False, "fontfamily": families}


def _lacking(font_file: str, chars: set[str]) -> set[str]:
    try:
        font = font_manager.get_font(font_file)
    except (OSError, RuntimeError):  # removed since Matplotlib listed it
        return chars
    return {char for char in chars if not font.get_char_index(ord(char))}


@cache
def _installed() -> list[font_manager.FontEntry]:
    """Return the upright fonts, those of regular weight first."""
    manager = font_manager.fontManager
    # Matplotlib lists the fonts once, and misses any installed later.
    for file in set(font_manager.findSystemFonts()) - {font.fname for font in manager.ttflist}:
        with suppress(OSError, RuntimeError):  # such as a font of bitmaps
            manager.addfont(file)
    fonts = [
        font
        for font in manager.ttflist
        if font.style == "normal" and not font.name.startswith("Last Resort")  # it draws boxes
    ]
    return sorted(fonts, key=lambda font: (font.weight not in (400, "normal"), font.name))
