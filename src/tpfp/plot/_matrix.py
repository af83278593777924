"""The confusion matrix."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from tpfp._results.confusion_matrix import ConfusionMatrix
from tpfp.plot._chart import axes_or_new, drawable, verbatim

_MOST_CLASSES = 2000  # beyond this, a cell is smaller than a pixel
_MOST_COUNTS_SHOWN = 15
_MOST_NAMES_SHOWN = 30
_SLANTED: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}


def confusion(matrix: ConfusionMatrix, *, ax: Axes | None = None) -> Axes:
    """Draw a confusion matrix, a row per true class.

    A cell shows its count and is shaded by its share of the row, so that rare classes show too.

    Parameters
    ----------
    matrix : ConfusionMatrix
        A result of `tpfp.confusion` or `ThresholdCounts.at`.
    ax : Axes, optional
        Where to draw; by default a new figure. It is returned.

    Examples
    --------
    >>> import tpfp
    >>> from matplotlib.figure import Figure
    >>> matrix = tpfp.confusion(["cat", "cat", "dog"], ["cat", "dog", "dog"])
    >>> [text.get_text() for text in confusion(matrix, ax=Figure().subplots()).texts]
    ['1', '1', '0', '1']
    """
    if not isinstance(matrix, ConfusionMatrix):
        raise TypeError(
            "matrix must be one result of tpfp.confusion or of counts.at(threshold), "
            f"not a {type(matrix).__name__}."
        )
    if (size := len(matrix.labels)) > _MOST_CLASSES:
        raise ValueError(
            f"The matrix has {size:,} classes; at most {_MOST_CLASSES:,} can be drawn."
        )
    ax = axes_or_new(ax)
    counts = matrix.to_array()
    totals = counts.sum(axis=1, keepdims=True)
    shares = counts / np.where(totals > 0, totals, 1)
    ax.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    if size <= _MOST_COUNTS_SHOWN:
        for (row, column), count in np.ndenumerate(counts):
            ax.text(
                column, row, _shown(count.item()), ha="center", va="center",
                color="white" if shares[row, column] > 0.6 else "black",
                fontsize="medium" if size <= 6 else "x-small",
            )  # fmt: skip

    ticks = range(0, size, -(-size // _MOST_NAMES_SHOWN))
    names = [drawable(matrix.labels[tick]) for tick in ticks]
    properties = verbatim(names)
    crowded = len(names) * max(map(len, names)) > 36
    ax.set_xticks(ticks, names, **properties | (_SLANTED if crowded else {}))
    ax.set_yticks(ticks, names, **properties)
    ax.set(xlabel="Predicted", ylabel="True")
    ax.grid(visible=False)
    return ax


def _shown(count: float) -> str:
    return f"{count:,.0f}" if isinstance(count, int) or 1000 <= count < 1e12 else f"{count:.4g}"
