"""The accumulator of one column of scores."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tpfp._counts.consistency import require, stored_labels
from tpfp._counts.threshold_counts import ThresholdCounts
from tpfp._inputs.alignment import align
from tpfp._inputs.batches import read_flat_batch, read_shaped
from tpfp._inputs.foreign import unwrapped
from tpfp._inputs.labels import join_labels, named_or_evident, require_present
from tpfp._inputs.scored import flag_positives
from tpfp._inputs.table import require_numbers
from tpfp._kernels.labels import StagingBuffer
from tpfp._streaming.contract import Accumulating, no_rows
from tpfp._streaming.store import Batch, Store


class Accumulator(Accumulating):
    """Count scores a batch at a time. The result is that of `evaluate` on all the rows.

    Memory follows the number of distinct scores, not of rows.

    Parameters
    ----------
    pos_label : label, optional
        As in `evaluate`.
    ignore_index : label, optional
        Rows with this label are absent, whatever their score.
    max_thresholds : int, optional
        Pool neighbouring scores as needed to keep at most this many thresholds. The result's
        `roc_auc_bounds` and `average_precision_bounds` then enclose the exact areas.

    Examples
    --------
    >>> accumulator = Accumulator()
    >>> accumulator.update([1, 1, 0], [0.5, 0.8, 0.3])
    >>> accumulator.update([1, 0, 0], [0.7, 0.6, 0.2])
    >>> accumulator.result().roc_auc() == 8 / 9
    True
    """

    __module__ = "tpfp"
    _KIND, _RESULT = "Accumulator", ThresholdCounts
    _seen: list[Any]  # the first few labels
    _tray: StagingBuffer | None
    _store: Store

    def __init__(
        self, *, pos_label: Any = None, ignore_index: Any = None, max_thresholds: int | None = None
    ) -> None:
        super().__init__(
            pos_label=pos_label, ignore_index=ignore_index, max_thresholds=max_thresholds
        )

    def update(
        self, y_true: ArrayLike, y_score: ArrayLike, *, sample_weight: ArrayLike | None = None
    ) -> None:
        """Add labels and scores of any one shape. A bad batch raises and changes nothing.

        The weights have that shape too, or are one for each index of the first axis.
        """
        true, scores = unwrapped(y_true), unwrapped(y_score)
        if sample_weight is not None or not type(true) is type(scores) is np.ndarray:
            true, scores, sample_weight = align(
                y_true=true, y_score=scores, sample_weight=sample_weight
            )
            true, scores = read_shaped("y_true", true), read_shaped("y_score", scores)
        with self._lock:
            if sample_weight is None and (tray := self._tray):
                if tray.size + scores.size > len(tray.scores):
                    self._emptied()
                if tray.append(true, scores):
                    return
            ignored = self._settings["ignore_index"]
            if (table := read_flat_batch(true, "y_score", scores, sample_weight, ignored)) is None:
                return
            require_numbers("y_score", table.second)
            seen = self._seen

            def choose(present: list[Any], pos_label: Any) -> Any:
                nonlocal seen
                seen = self._seen_with(present)
                return named_or_evident(seen, pos_label)

            positive = flag_positives(table.first, self._settings["pos_label"], choose)
            self._emptied().add(Batch(positive, table.second, table.weights))
            self._seen = seen
            self._tray = None if table.weights is not None else self._tray_for(table.second.dtype)

    def result(self) -> ThresholdCounts:
        """Return the counts of all rows so far. More can be added afterwards."""
        with self._lock:
            if not self._seen:
                raise no_rows()
            (counts,) = self._emptied().results()
            if self._settings["pos_label"] is not None and not counts.tp[-1]:
                require_present(self._settings["pos_label"], self._seen)
            return counts

    def _seen_with(self, present: list[Any]) -> list[Any]:
        seen = join_labels(self._seen, present)
        named_or_evident(seen, self._settings["pos_label"])
        return seen

    def _tray_for(self, dtype: np.dtype[Any]) -> StagingBuffer | None:
        """A tray checks no more than that each label is one of two, so both must have been seen."""
        pos_label, ignored = self._settings["pos_label"], self._settings["ignore_index"]
        positive = 1 if pos_label is None else pos_label
        if dtype.char not in "fd" or len(self._seen) != 2 or positive not in self._seen:
            return None
        known = (
            self._seen[self._seen[0] == positive],
            positive,
            math.nan if ignored is None else ignored,
        )
        if not all(isinstance(label, int | float) and not abs(label) >= 2**53 for label in known):
            return None
        return StagingBuffer(dtype, (float(known[0]), float(known[1]), float(known[2])))

    def _emptied(self) -> Store:
        """Return the store, with the tray's rows in it."""
        if (tray := self._tray) and tray.size:
            self._store.add(Batch(tray.positive[: tray.size], tray.scores[: tray.size], None))
            tray.size = 0
        return self._store

    def _clear(self) -> None:
        self._store, self._seen, self._tray = Store(self._settings["max_thresholds"]), [], None

    def _snapshot(self) -> dict[str, Any]:
        return {"seen": self._seen, "tables": self._emptied().tables()}

    def _checked(self, content: dict[str, Any]) -> dict[str, Any]:
        seen, tables = content["seen"], self._store.checked(content["tables"])
        require(type(seen) is list and len(tables) == bool(seen), "its labels and counts disagree")
        if seen:
            stored_labels(np.fromiter(seen, object))
        return content

    def _absorb(self, snapshot: dict[str, Any]) -> None:
        if snapshot["seen"]:
            seen = self._seen_with(snapshot["seen"])
            self._store.absorb(snapshot["tables"])
            self._seen = seen
