"""The accumulator of one column of scores."""

import math
from typing import Any

from numpy.typing import ArrayLike

from tpfp._counts.threshold_counts import ThresholdCounts
from tpfp._inputs.batches import read_flat_batch, read_shaped
from tpfp._inputs.labels import join_labels, named_or_evident, require_present
from tpfp._inputs.scored import flag_positives
from tpfp._inputs.table import require_numbers
from tpfp._kernels.small_batch import copy_batch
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
    _known: tuple[float, float, float] | None  # the negative, the positive and the ignored label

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
        true, scores = read_shaped("y_true", y_true), read_shaped("y_score", y_score)
        with self._lock:
            known = self._known if sample_weight is None else None
            if known and (copies := copy_batch(true, scores, known)):
                self._store.add(Batch(*copies, None), owned=True)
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
            self._store.add(Batch(positive, table.second, table.weights))
            self._remember(seen)

    def result(self) -> ThresholdCounts:
        """Return the counts of all rows so far. More can be added afterwards."""
        with self._lock:
            if not self._seen:
                raise no_rows()
            (counts,) = self._store.results()
            if self._settings["pos_label"] is not None and not counts.tp[-1]:
                require_present(self._settings["pos_label"], self._seen)
            return counts

    def _seen_with(self, present: list[Any]) -> list[Any]:
        seen = join_labels(self._seen, present)
        named_or_evident(seen, self._settings["pos_label"])
        return seen

    def _remember(self, seen: list[Any]) -> None:
        """Once both labels are known, a plain batch needs only one kernel call: 10 times faster."""
        pos_label, ignored = self._settings["pos_label"], self._settings["ignore_index"]
        positive = 1 if pos_label is None else pos_label
        values = [*(label for label in seen if label != positive), positive, ignored or 0]
        plain = len(seen) == 2 and positive in seen
        self._seen, self._known = seen, None
        if plain and all(isinstance(value, int | float) and abs(value) < 2**53 for value in values):
            self._known = (
                float(values[0]),
                float(positive),
                math.nan if ignored is None else float(ignored),
            )

    def _clear(self) -> None:
        self._store = Store(self._settings["max_thresholds"])
        self._seen, self._known = [], None

    def _snapshot(self) -> dict[str, Any]:
        return {"seen": self._seen, "tables": self._store.tables()}

    def _absorb(self, snapshot: dict[str, Any]) -> None:
        if snapshot["seen"]:
            seen = self._seen_with(snapshot["seen"])
            self._store.absorb(snapshot["tables"])
            self._remember(seen)
