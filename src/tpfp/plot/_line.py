"""A line that draws only the points that can be seen."""

from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib.backend_bases import RendererBase
from matplotlib.lines import Line2D

from tpfp._runtime.arrays import Array

_COLUMNS_A_PIXEL = 4
_MARGIN_PIXELS = 16  # a thick line shows from just outside the frame
_FEWEST_COLUMNS = 4096  # vector formats have no pixels, and readers zoom into them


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


class ThinnedLine(Line2D):
    """Thinned again for each view, so that zooming in or a log scale brings the detail back."""

    def __init__(self, x: Array, y: Array, **style: Any) -> None:
        self._all_points = np.ascontiguousarray(x), y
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
