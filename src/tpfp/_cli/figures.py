"""The figure that --plot writes. Importing it loads Matplotlib."""

import io
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tpfp import ConfusionMatrix, Gate, Leaderboard, ThresholdCounts, plot
from tpfp._cli import measuring
from tpfp._cli.io.dataset import Dataset
from tpfp._cli.messages import InputError, counted, printable, shown, warnings_about
from tpfp._cli.render import write_whole
from tpfp._kernels.rows import sigmoid
from tpfp._results.gate import take
from tpfp.plot._chart import verbatim
from tpfp.plot._intervals import changes, figure_size

_PANEL_INCHES = 4.6
_DPI = 120
_MOST_CHANGES = 40  # of one metric; the failures come first


Panel = Callable[..., Any]  # draws on the axes given as `ax`


def draw(path: Path, panels: Sequence[Panel]) -> None:
    """Write the panels side by side."""
    if not panels:
        raise InputError(f"{path}: there is nothing to draw for a metric without a direction.")
    size = len(panels) * _PANEL_INCHES, _PANEL_INCHES
    figure = Figure(size, _DPI, layout="constrained")
    axes = figure.subplots(1, len(panels), squeeze=False).flat
    with measuring.ignoring_undefined():
        for panel, ax in zip(panels, axes, strict=True):
            panel(ax=ax)
    _save(figure, path)


def curves(
    counts: dict[str, ThresholdCounts], marks: dict[str, float], logits: bool
) -> list[Panel]:
    """The ROC and precision-recall curves, and the calibration of any probabilities."""
    named = {printable(name): one for name, one in counts.items()}
    mark = {printable(name): threshold for name, threshold in marks.items()}
    panels = [partial(curve, named, mark=mark) for curve in (plot.roc, plot.precision_recall)]
    probabilities = {
        name: _of_sigmoid(one) if logits else one
        for name, one in named.items()
        if logits or 0 <= one.thresholds[-1] <= one.thresholds[0] <= 1
    }
    return [
        *(panels if named else ()),
        *([partial(plot.calibration, probabilities)] if probabilities else ()),
    ]


def matrices(by_model: dict[str, ConfusionMatrix]) -> list[Panel]:
    def panel(name: str, ax: Axes) -> None:
        plot.confusion(_with_printable_labels(by_model[name]), ax=ax)
        ax.set_title(shown(name), **verbatim([name]))

    return [partial(panel, name) for name in by_model]


def leaderboard(board: Leaderboard) -> Panel:
    return partial(plot.leaderboard, board)


def leaderboards(dataset: Dataset, metrics: Iterable[str]) -> list[Panel]:
    """Rank the models by each metric that has a direction."""
    ranking = (name for name in metrics if measuring.higher_is_better(name) is not None)
    return [leaderboard(measuring.leaderboard(dataset, name)) for name in ranking]


def draw_changes(path: Path, gate: Gate) -> None:
    """Give each metric a panel of its own, as a loss may move far more than an area can."""
    parts = [
        take(gate, np.flatnonzero(gate.metric == metric)[:_MOST_CHANGES])
        for metric in dict.fromkeys(gate.metric)
    ]
    widths, heights = zip(*(figure_size(len(part)) for part in parts), strict=True)
    figure = Figure((max(widths), sum(heights)), _DPI, layout="constrained")
    for part, ax in zip(parts, figure.subplots(len(parts), squeeze=False).flat, strict=True):
        changes(part, ax=ax)
    figure.suptitle(_heading(gate), fontsize="medium")
    _save(figure, path)


def _heading(gate: Gate) -> str:
    counts = [f"{gate.failed.sum():,} of {counted(len(gate), 'check')} failed"]
    if untested := np.count_nonzero(~gate.tested & ~gate.failed):
        counts.append(f"{untested:,} untested")
    if gate.dropped_rows:
        counts.append(f"{counted(gate.dropped_rows, 'row')} left out")
    return "; ".join(counts)


def _save(figure: Figure, path: Path) -> None:
    image = io.BytesIO()
    with warnings_about(str(path)):
        figure.savefig(image, format=path.suffix[1:].lower())
    write_whole(path, image.getvalue())


def _of_sigmoid(counts: ThresholdCounts) -> ThresholdCounts:
    probabilities = sigmoid(counts.thresholds.astype(np.float64))
    return ThresholdCounts(counts._points._replace(thresholds=probabilities))


def _with_printable_labels(matrix: ConfusionMatrix) -> ConfusionMatrix:
    sides = {False: "negative", True: "positive"}
    names = [sides.get(label) or shown(label) for label in matrix.labels.tolist()]
    return ConfusionMatrix(matrix._cells._replace(labels=np.array(names, object)), None)
