"""The accumulator of predicted labels."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tpfp._counts.cells import Cells, count_cells, join_cells
from tpfp._counts.confusion_matrix import ConfusionMatrix, matrix_from
from tpfp._counts.consistency import stored_cells
from tpfp._counts.frozen import require_addable
from tpfp._inputs.batches import read_flat_batch
from tpfp._inputs.labels import require_listed, same_kind
from tpfp._inputs.predicted import as_labels
from tpfp._streaming.contract import Accumulating, no_rows

_BATCH_OVERHEAD, _LEAST_ROOM = 64, 16_384  # in cells


class ConfusionAccumulator(Accumulating):
    """Count predicted labels a batch at a time. The result is that of `confusion` on all the rows.

    Parameters
    ----------
    labels, pos_label
        As in `confusion`.
    ignore_index : label, optional
        Rows with this true label are absent.

    Examples
    --------
    >>> accumulator = ConfusionAccumulator(ignore_index=255)
    >>> accumulator.update([[1, 255], [0, 1]], [[1, 0], [0, 0]])
    >>> accumulator.result()
    ConfusionMatrix(tp=1, fp=0, fn=1, tn=1)
    """

    __module__ = "tpfp"
    _KIND, _RESULT = "ConfusionAccumulator", ConfusionMatrix
    _parts: list[Cells]

    def __init__(
        self, *, labels: ArrayLike | None = None, pos_label: Any = None, ignore_index: Any = None
    ) -> None:
        super().__init__(labels=labels, pos_label=pos_label, ignore_index=ignore_index)

    def update(
        self, y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike | None = None
    ) -> None:
        """Add labels and predictions of one shape. A bad batch raises and changes nothing."""
        ignored = self._settings["ignore_index"]
        if (table := read_flat_batch(y_true, "y_pred", y_pred, sample_weight, ignored)) is not None:
            cells = count_cells(as_labels(table))
            with self._lock:
                self._add(cells)

    def result(self) -> ConfusionMatrix:
        """Return the matrix of all rows so far. More can be added afterwards."""
        with self._lock:
            if (cells := self._joined()) is None:
                raise no_rows()
            return matrix_from(cells, self._settings["labels"], self._settings["pos_label"])

    def _add(self, cells: Cells) -> None:
        """Batches are joined once they outweigh the matrix, so each pays a fixed share of that."""
        if self._listed is not None:
            require_listed(cells.labels.tolist(), self._listed)
        if self._parts:
            same_kind("this batch", cells.labels[:1], "an earlier one", self._parts[0].labels[:1])
        require_addable(np.array(self._total), cells.counts)
        if self._room < 0:
            self._joined()
        self._parts.append(cells)
        self._room -= len(cells.counts) + _BATCH_OVERHEAD
        self._total += cells.counts.sum().item()

    def _joined(self) -> Cells | None:
        if len(self._parts) > 1:
            self._parts = [join_cells(self._parts)]
        self._room = max([_LEAST_ROOM, *(len(cells.counts) for cells in self._parts)])
        return self._parts[0] if self._parts else None

    def _clear(self) -> None:
        labels = self._settings["labels"]
        self._listed = None if labels is None else dict.fromkeys(labels)
        self._parts = []
        self._room, self._total = _LEAST_ROOM, 0

    def _snapshot(self) -> dict[str, Any]:
        return {"cells": self._joined()}

    def _checked(self, content: dict[str, Any]) -> dict[str, Any]:
        return {"cells": None if content["cells"] is None else stored_cells(*content["cells"])}

    def _absorb(self, snapshot: dict[str, Any]) -> None:
        if snapshot["cells"] is not None:
            self._add(Cells(*snapshot["cells"]))
