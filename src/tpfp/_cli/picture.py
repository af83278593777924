"""The picture that --plot writes."""

import io
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from tpfp import plot
from tpfp._cli.messages import printable, shortened, warnings_about
from tpfp._cli.output import write_whole
from tpfp._counts.confusion_matrix import ConfusionMatrix
from tpfp._counts.threshold_counts import ThresholdCounts
from tpfp.plot._text import verbatim

_PANEL_INCHES, _DOTS_AN_INCH = 4.6, 120


def draw(
    path: Path,
    counts: dict[str, ThresholdCounts],
    marks: dict[str, float],
    matrices: dict[str, ConfusionMatrix],
    logits: bool,
) -> None:
    """Draw the ROC and precision-recall curves of the scores, and each matrix of hard labels."""
    size = 2 * bool(counts) + len(matrices)
    figure = Figure((size * _PANEL_INCHES, _PANEL_INCHES), _DOTS_AN_INCH, layout="constrained")
    panels = iter(figure.subplots(1, size, squeeze=False).flat)
    for curve in (plot.roc, plot.precision_recall) if counts else ():
        curve(
            {printable(name): one for name, one in counts.items()},
            mark={printable(name): threshold for name, threshold in marks.items()},
            ax=next(panels),
        )
    for name, matrix in matrices.items():
        ax = plot.confusion(_with_printable_labels(matrix), ax=next(panels))
        ax.set_title(printable(shortened(name)), **verbatim([name]))
    picture = io.BytesIO()
    with warnings_about(str(path)):
        figure.savefig(picture, format=path.suffix[1:].lower())
    write_whole(path, picture.getvalue())


def _with_printable_labels(matrix: ConfusionMatrix) -> ConfusionMatrix:
    sides = {False: "negative", True: "positive"}
    names = [sides.get(label) or printable(shortened(label)) for label in matrix.labels.tolist()]
    return ConfusionMatrix(matrix._cells._replace(labels=np.array(names, object)), None)
