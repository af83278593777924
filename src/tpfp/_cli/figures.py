"""The pictures of a result, and the figure that --plot writes. Importing it loads Matplotlib."""

import io
import warnings
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tpfp import ConfusionMatrix, Gate, History, Leaderboard, ThresholdCounts, plot
from tpfp._cli import measuring
from tpfp._cli.io.dataset import Dataset
from tpfp._cli.messages import InputError, printable, shown, warnings_about
from tpfp._cli.render import SQUARE_INCHES, CommandResult, Picture
from tpfp._cli.writing import write_whole
from tpfp._kernels.rows import sigmoid
from tpfp._results.gate import directions, is_overall, take
from tpfp._runtime.arrays import Array
from tpfp.plot import _history, _intervals
from tpfp.plot._chart import shortened, verbatim

_DPI = 120
_MOST_NAMED = 20  # groups or checks
_LONGEST_MODEL = 24  # characters
_LONGEST_CLASS = 16
_FEW_CLASSES = 6
_LARGE_MATRIX_INCHES = 8.0, 7.5
_LINE_INCHES = 16 / 72
_MOST_IN_ORDER = 1_000  # dates or bands, of which only some are named
_ROC = "ROC curve: the positives found, against the false alarms. Nearer the top left is better."
_PRECISION_RECALL = (
    "Precision and recall: how many alarms are right, against the positives found. Nearer the top "
    "right is better."
)
_CALIBRATION = (
    "Calibration: how often rows are positive, against the probability that they were given. "
    "Nearer the diagonal is better."
)
_CONFUSION = "Confusion matrix: the rows of each true class, by what was predicted."


def write(path: Path, result: CommandResult) -> None:
    """Put square pictures side by side, and wide ones under each other."""
    if not (pictures := result.pictures()):
        raise InputError(f"{path}: there is nothing to draw for a metric without a direction.")
    widths, heights = zip(*(one.inches for one in pictures), strict=True)
    if max(widths) > SQUARE_INCHES[0]:
        figure = Figure((max(widths), sum(heights)), _DPI, layout="constrained")
        parts = figure.subfigures(len(pictures), 1, squeeze=False, height_ratios=heights)
    else:
        figure = Figure((sum(widths), max(heights)), _DPI, layout="constrained")
        parts = figure.subfigures(1, len(pictures), squeeze=False)
    with measuring.ignoring_undefined():
        for picture, part in zip(pictures, parts.flat, strict=True):
            picture.draw(part)
    if result.plot_title:
        figure.suptitle(result.plot_title, fontsize="medium", **verbatim([result.plot_title]))
    image = io.BytesIO()
    with warnings_about(str(path)):
        figure.savefig(image, format=path.suffix[1:].lower())
    write_whole(path, image.getvalue())


def as_svg(picture: Picture, inches: tuple[float, float]) -> bytes:
    """Text stays text, so the browser's fonts draw any script that the installed ones lack."""
    image = io.BytesIO()
    with (
        rc_context({"svg.fonttype": "none", "svg.hashsalt": "tpfp"}),
        warnings.catch_warnings(action="ignore", category=UserWarning),
        measuring.ignoring_undefined(),
    ):
        figure = Figure(inches, layout="constrained")
        picture.draw(figure)
        figure.savefig(image, format="svg", metadata={"Date": None})
    return image.getvalue()


def on_axes(draw: Callable[..., Any], *arguments: Any, **options: Any) -> Callable[[Any], object]:
    """Turn a function that takes `ax` into one that fills a figure."""
    return lambda figure: draw(*arguments, **options, ax=figure.subplots())


def curves(
    counts: dict[str, ThresholdCounts],
    marks: dict[str, float],
    logits: bool,
    for_calibration: dict[str, ThresholdCounts] | None = None,
) -> list[Picture]:
    """The ROC and precision-recall curves, and the calibration of any probabilities."""
    short = _short_names(counts, _LONGEST_MODEL)
    named = {short[name]: one for name, one in counts.items()}
    mark = {short[name]: threshold for name, threshold in marks.items()}
    pictures = [
        Picture(_ROC, on_axes(plot.roc, named, mark=mark)),
        Picture(_PRECISION_RECALL, on_axes(plot.precision_recall, named, mark=mark)),
    ]
    probabilities = {
        short[name]: _of_sigmoid(one) if logits else one
        for name, one in (for_calibration or counts).items()
        if logits or 0 <= one.thresholds[-1] <= one.thresholds[0] <= 1
    }
    if probabilities:
        pictures.append(Picture(_CALIBRATION, on_axes(plot.calibration, probabilities)))
    return pictures if named else []


def matrices(by_model: dict[str, ConfusionMatrix]) -> list[Picture]:
    scale = 1 + any(len(matrix.labels) > _FEW_CLASSES for matrix in by_model.values())
    titles = _short_names(by_model, _LONGEST_MODEL)

    def panel(name: str, ax: Axes) -> None:
        plot.confusion(_with_short_labels(by_model[name], scale * _LONGEST_CLASS), ax=ax)
        ax.set_title(titles[name], **verbatim([name]))

    size = _LARGE_MATRIX_INCHES if scale > 1 else SQUARE_INCHES
    return [Picture(_CONFUSION, on_axes(panel, name), size, keeps_shape=True) for name in by_model]


def leaderboard(board: Leaderboard) -> Picture:
    caption = f"Each model's {shown(board.metric)}, best first."
    width, square = SQUARE_INCHES
    height = _size_for(len(board.model))[1]
    size = width, max(height, square) if len(board.model) > 1 else height
    return Picture(caption, on_axes(plot.leaderboard, board), size)


def leaderboards(dataset: Dataset, metrics: Iterable[str]) -> list[Picture]:
    """Rank the models by each metric that has a direction."""
    ranking = (name for name in metrics if measuring.higher_is_better(name) is not None)
    return [leaderboard(measuring.leaderboard(dataset, name)) for name in ranking]


def groups(
    column: str, metric: str, rows: dict[str, float], estimates: Sequence[Sequence[float]]
) -> Picture:
    """Draw the largest groups. Each estimate is a value and the ends of its interval."""
    names = np.array([*rows], object)
    in_order = _intervals.is_ordinal(names)
    most = _MOST_IN_ORDER if in_order else _MOST_NAMED
    chosen = np.sort(np.argsort(-np.array([*rows.values()]), kind="stable")[:most])
    found = np.array(estimates)[chosen].T
    level = None if np.isnan(found[1]).all() else measuring.LEVEL
    labels = np.array([*map(shown, names[chosen])], object)
    first = "highest" if measuring.higher_is_better(metric) is None else "best"
    caption = f"{shown(metric)} by {shown(column)}{'' if in_order else f', {first} first'}."
    if level is None:
        caption += " Small groups differ by chance alone."
    if len(names) > most:
        caption += f" These are the largest {most:,} of {len(names):,} groups."
    draw = on_axes(_intervals.by_label, [labels], found, metric, level, None, not in_order)
    return Picture(caption, draw, _size_for(min(len(chosen), _MOST_NAMED)))


def changes(gate: Gate) -> list[Picture]:
    """Give each metric a picture of its own, as a loss may move far more than an area can."""
    pictures = []
    for metric in dict.fromkeys(gate.metric):
        checks = np.flatnonzero(gate.metric == metric)
        part = take(gate, checks[_most_telling(take(gate, checks))])
        side = "Left" if directions(part.metric[:1])[0] > 0 else "Right"
        caption = f"The change in {shown(metric)}. {side} of 0 is worse."
        if len(part) < len(checks):
            caption += f" These are {len(part)} of its {len(checks):,} checks."
        size = _size_for(len(part))
        pictures.append(Picture(caption, on_axes(_intervals.changes, part), size))
    return pictures


def _most_telling(gate: Gate) -> Array:
    """Choose the findings and all rows, and then as many checks that passed as failed."""
    turns = np.select(
        [is_overall(gate.key), gate.explains, gate.failed, gate.tested],
        [-1, 0, gate.failed.cumsum(), (gate.tested & ~gate.failed).cumsum()],
        4 * (~gate.tested).cumsum(),  # they show little, so they get fewer turns
    )
    return np.sort(np.argsort(turns, kind="stable")[:_MOST_NAMED])


def _size_for(lines: int) -> tuple[float, float]:
    return _intervals.WIDTH_INCHES, _intervals.MARGIN_INCHES + lines * _LINE_INCHES


def history(history: History, most: int) -> list[Picture]:
    """Give each of the first metrics a picture."""
    return [
        Picture(
            f"{shown(metric)} in each period. A loss is shaded for as long as it lasted.",
            on_axes(plot.history, history, metric=metric),
            _history.PANEL_INCHES,
        )
        for metric in _history.metrics_of(history)[:most]
    ]


def _short_names(names: Collection[str], longest: int) -> dict[str, str]:
    """Shorten names to fit in a small picture. Those that are then alike get their position."""
    short = {name: shortened(printable(name), longest) for name in names}
    uses = Counter(short.values())
    return {
        name: f"{text} ({place})" if uses[text] > 1 else text
        for place, (name, text) in enumerate(short.items(), 1)
    }


def _of_sigmoid(counts: ThresholdCounts) -> ThresholdCounts:
    probabilities = sigmoid(counts.thresholds.astype(np.float64))
    return ThresholdCounts(counts._points._replace(thresholds=probabilities))


def _with_short_labels(matrix: ConfusionMatrix, longest: int) -> ConfusionMatrix:
    sides = {False: "negative", True: "positive"}
    names = [sides.get(label) or label for label in matrix.labels.tolist()]
    names = [*_short_names(names, longest).values()]
    return ConfusionMatrix(matrix._cells._replace(labels=np.array(names, object)), None)
