"""Values with their intervals, one to a line: groups, a leaderboard, and a gate's changes."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Sequence
from datetime import time, timedelta
from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes

from tpfp._inference.groups import Groups
from tpfp._inference.leaderboard import Leaderboard
from tpfp._inputs.grouping import are_bands
from tpfp._inputs.options import check_choice
from tpfp._results.gate import Gate, directions, outcomes
from tpfp._runtime.arrays import Array
from tpfp._table import find_metric
from tpfp.plot._chart import axes_or_new, drawable, shortened, verbatim

_NAME_POINTS = 8
_LINE_POINTS = 11
_MOST_NAMES = 250  # that a new figure grows for
_LONGEST_NAME = 48
MARGIN_INCHES = 1.5
WIDTH_INCHES = 7.0
_NARROW_INCHES = 5.0
_GREY = "0.55"
# The forms whose text sorts by time: 2026-03-02 09:30, 2026/03, 2026-W09, 2026Q1 and 09:30.
_DATE = re.compile(r"\d{4}(([-/]\d\d){1,2}([T /][-+:./\dZ ]*)?|-?W\d\d|-?Q\d)|\d\d(:\d\d){1,2}")
_OUTCOME_STYLES = {
    "failed": {"color": "tab:red", "marker": "X"},
    "untested": {"color": "tab:orange", "marker": "s"},
    "unclear": {"color": _GREY},
    "no worse": {"color": "tab:blue"},
    "better": {"color": "tab:green", "marker": "D"},
}


def groups(
    groups: Groups,
    *,
    metric: str | None = None,
    order: Literal["auto", "value", "label"] = "auto",
    ax: Axes | None = None,
) -> Axes:
    """Draw a metric for each group, with its interval if `by_group` had a `level`.

    Parameters
    ----------
    groups : Groups
    metric : str, optional
        By default the first that was measured.
    order : {"auto", "value", "label"}
        Best first, or in the order of the labels. "auto" is "label" if a key holds dates, times or
        bands, also as text.
    ax : Axes, optional
        By default those of a new pyplot figure, which is tall enough to name 250 groups. Where
        there is no room for every name, evenly spaced ones are shown.

    Returns
    -------
    Axes

    Raises
    ------
    TypeError, ValueError
        If `groups` is no result of `by_group`, or lacks the metric.

    Examples
    --------
    >>> import tpfp
    >>> from matplotlib.figure import Figure
    >>> shops = tpfp.by_group([1, 0, 0, 1, 0], [9, 2, 7, 6, 1], ["b", "b", "a", "a", "a"])
    >>> [name.get_text() for name in groups(shops, ax=Figure().subplots()).get_yticklabels()]
    ['b', 'a']
    """
    _require("groups", groups, Groups, "by_group")
    metric = groups.metrics[0] if metric is None else metric
    check_choice("metric", metric, groups.metrics)
    check_choice("order", order, ("auto", "value", "label"))
    table = groups.to_dict()
    keys = [table[key] for key in groups.key_names]
    found = np.array([table.get(metric + end, table[metric]) for end in ("", "_low", "_high")])
    title = None if groups.key_names == ("labels",) else ", ".join(groups.key_names)
    by_value = order == "value" or (order == "auto" and not any(map(is_ordinal, keys)))
    return by_label(keys, found, metric, groups.level, title, by_value, ax=ax)


def by_label(
    keys: Sequence[Array],
    found: Array,
    metric: str,
    level: float | None,
    title: str | None,
    by_value: bool,
    *,
    ax: Axes | None,
) -> Axes:
    """Draw groups. `found` has a row for their values, and one for each end of the intervals."""
    ascending = find_metric(metric).entry.higher_is_better is False
    ranks = found[0] if ascending else -found[0]
    order = np.argsort(ranks, kind="stable") if by_value else np.arange(len(ranks))
    values, low, high = found[:, order]
    labels = [*map(_briefly, keys)]

    def name(line: int) -> str:
        return ", ".join(str(key[order[line]]) for key in labels)

    ax = _lay_out(ax, values, name, _with_level(metric, level))
    _add(ax, np.arange(len(values)), values, low, high)
    if title is not None:
        ax.set_ylabel(shortened(title, _LONGEST_NAME), **verbatim([title]))
    return ax


def is_ordinal(labels: Array) -> bool:
    """Tell whether the labels are dates, times or bands, whose order means something."""
    return labels.dtype.kind in "Mm" or (
        labels.dtype.kind in "OU"
        and (
            are_bands(labels.astype(str))
            or all(isinstance(x, time | timedelta) or _DATE.fullmatch(str(x)) for x in labels)
        )
    )


def _briefly(labels: Array) -> Array:
    """Give dates the coarsest unit that holds them all, as pandas counts days in nanoseconds."""
    for unit in ("D", "m", "s") if labels.dtype.kind == "M" else ():
        coarse = np.promote_types(labels.dtype, f"M8[{unit}]") == labels.dtype
        if coarse and np.array_equal(rounded := labels.astype(f"M8[{unit}]"), labels):
            return rounded
    return labels


def leaderboard(board: Leaderboard, *, ax: Axes | None = None) -> Axes:
    """Draw each model's value and interval, best first; grey if it is clearly behind the best.

    That comes from the paired test, which can tell models apart though their intervals overlap.

    Parameters
    ----------
    board : Leaderboard
    ax : Axes, optional
        As for `groups`.

    Returns
    -------
    Axes

    Raises
    ------
    TypeError
        If `board` is no result of `tpfp.leaderboard`.

    Examples
    --------
    >>> import tpfp
    >>> from matplotlib.figure import Figure
    >>> scores = {"a": [8, 2, 6, 5, 7, 3, 4, 1] * 5, "b": [8, 7, 6, 5, 4, 3, 2, 1] * 5}
    >>> board = tpfp.leaderboard([1, 1, 0, 1, 0, 1, 0, 0] * 5, scores)
    >>> leaderboard(board, ax=Figure().subplots()).get_xlabel()
    'roc_auc, with 95% intervals'
    """
    _require("board", board, Leaderboard, "leaderboard")
    ax = _lay_out(ax, board.value, board.model.item, _with_level(board.metric, board.level))
    behind = board.p_value < 1 - board.level
    for chosen, label, color in (
        (~behind, "best, or not shown worse", "C0"),
        (behind, "worse", _GREY),
    ):
        lines = np.flatnonzero(chosen)
        _add(ax, lines, board.value[lines], board.low[lines], board.high[lines], label, color)
    ax.axvline(board.value[0], color=_GREY, linestyle="--", linewidth=1, zorder=1)
    if len(board.value) > 1:
        _add_legend(ax)
    return ax


def changes(gate: Gate, *, ax: Axes | None = None) -> Axes:
    """Draw each check's change, its interval and its margin, in the order of the gate's table."""
    table = gate.to_dict()

    def name(line: int) -> str:
        return f"{table['slice'][line] or 'overall'}, n={table['rows'][line]:,}"

    title = _with_level(f"{', '.join(dict.fromkeys(gate.metric))}, new minus old", gate.level)
    ax = _lay_out(ax, np.zeros(len(gate)), name, title)
    styles = np.select([gate.failed, ~gate.tested], ["failed", "untested"], gate.verdict)
    words = outcomes(gate)
    for label, style in _OUTCOME_STYLES.items():
        lines = np.flatnonzero(styles == label)
        _add(ax, lines, gate.difference[lines], gate.low[lines], gate.high[lines], label, **style)
        for line in lines[~np.isfinite(gate.difference[lines])]:  # no dot can show these
            change = f"from {gate.old[line]:.4g} to {gate.new[line]:.4g}".replace("nan", "no value")
            ax.text(
                0.02,
                line,
                f"{words[line]}: {change}",
                transform=ax.get_yaxis_transform(),
                color=style["color"],
                backgroundcolor="white",
                verticalalignment="center",
                size=_NAME_POINTS,
            )
    if gate.margins.any():
        limits = (-directions(gate.metric) * gate.margins).repeat(2)
        heights = (np.arange(len(gate))[:, None] + [-0.5, 0.5]).ravel()
        ax.plot(limits, heights, "--", color="black", linewidth=0.8, zorder=1, label="margin")
    ax.axvline(0, color="black", linewidth=0.8, zorder=1)
    _add_legend(ax)
    return ax


def _figure_size(lines: int) -> tuple[float, float]:
    """Return the inches in which so many lines can all be named."""
    points = max(min(lines, _MOST_NAMES) * _LINE_POINTS, min(lines, 15) * 2 * _LINE_POINTS)
    return WIDTH_INCHES, MARGIN_INCHES + points / 72


def _require(name: str, given: Any, kind: type, source: str) -> None:
    if not isinstance(given, kind):
        raise TypeError(f"{name} must be a result of tpfp.{source}, not a {type(given).__name__}.")


def _with_level(title: str, level: float | None) -> str:
    return title if level is None else f"{title}, with {100 * level:g}% intervals"


def _lay_out(ax: Axes | None, values: Array, name: Callable[[int], str], title: str) -> Axes:
    """Give each value a line, from the top down, and name as many lines as there is room for."""
    count = len(values)
    own = ax is None
    ax = axes_or_new(ax)
    figure: Any = ax.figure
    if own:
        figure.set_size_inches(_figure_size(count))
    whole = figure.bbox.height / figure.dpi
    alone = len(figure.axes) == 1 and figure.get_layout_engine() is not None  # it will fill out
    inches = whole - MARGIN_INCHES if alone else ax.bbox.height / figure.dpi
    step = math.ceil(count / max(1, round(inches * 72 / _LINE_POINTS)))
    lines = np.linspace(0, count - 1, (count - 1) // step + 1).round().astype(int).tolist()
    # On a narrow figure a name gets half the width, and a second line if there is room.
    width = _LONGEST_NAME // 2 if _is_narrow(ax) else _LONGEST_NAME
    longest = _LONGEST_NAME if inches * 72 >= 1.9 * _LINE_POINTS * count else width
    names = [
        _folded(shortened(name(line), longest), width)
        + ("" if np.isfinite(values[line]) else f" ({values[line]})")
        for line in lines
    ]
    ax.set_yticks(lines, names, fontsize=_NAME_POINTS, **verbatim(names))
    ax.set(ylim=(count - 0.4 + count / 200, -0.6 - count / 200))
    title = drawable(title)
    if _is_narrow(ax) and len(title) > _LONGEST_NAME * 2 / 3:
        title = title.replace(", with", ",\nwith")
    ax.set_xlabel(title, **verbatim([title]))
    ax.tick_params(axis="x", labeltop=inches > 8)
    ax.grid(visible=True, alpha=0.25)
    return ax


def _is_narrow(ax: Axes) -> bool:
    return bool(ax.figure.bbox.width / ax.figure.dpi < _NARROW_INCHES)


def _folded(name: str, width: int) -> str:
    """Break a long name into two lines, at the space nearest its middle if that is near."""
    if len(name) <= width:
        return name
    middle = len(name) // 2
    spaces = (at for at, char in enumerate(name) if char == " " and abs(at - middle) < width / 3)
    cut = min(spaces, key=lambda at: abs(at - middle), default=middle)
    return f"{name[:cut]}\n{name[cut:].lstrip()}"


def _add(
    ax: Axes,
    lines: Array,
    values: Array,
    low: Array,
    high: Array,
    label: str | None = None,
    color: str = "C0",
    marker: str = "o",
) -> None:
    if len(lines):
        gaps = np.full(len(lines), math.nan)  # one broken line draws far faster than many
        ends = np.column_stack([low, high, gaps]).ravel()
        ax.plot(ends, lines.repeat(3), color=color, linewidth=1.2, alpha=0.6)
        ax.plot(values, lines, marker, color=color, markersize=4, label=label)


def _add_legend(ax: Axes) -> None:
    if ax.get_legend_handles_labels()[0]:
        above = (1, 1 + 18 * ax.xaxis.majorTicks[0].label2.get_visible() / ax.bbox.height)
        ax.legend(
            loc="lower right",
            bbox_to_anchor=above,
            ncols=2 if _is_narrow(ax) else 6,
            fontsize="small",
            frameon=False,
            columnspacing=1,
            handletextpad=0.2,
        )
