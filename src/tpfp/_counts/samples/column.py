"""The facts of rows that have one score or one predicted label."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tpfp._counts.samples.facts import Fact, Sample, called_positive, require_unit_range
from tpfp._inputs.columns import is_text
from tpfp._inputs.labels import listed, require_discrete, require_listed, same_kind
from tpfp._inputs.scored import flag_positives
from tpfp._inputs.table import require_numbers
from tpfp._kernels.labels import extremes
from tpfp._kernels.rows import rowwise, sigmoid, sigmoid_losses
from tpfp._runtime import sizes, threads
from tpfp._runtime.arrays import Array, for_kernel


class ColumnSample(Sample):
    """A score or a predicted label per row."""

    @Fact
    def positive(self) -> Array:
        labels, pos_label = self.reading.labels, self.reading.pos_label
        if self.query is not None and pos_label is None and not is_text(self.true):
            return np.asarray(self.true > 0)  # labels are then grades of relevance

        def rule(present: list[Any], pos_label: Any) -> Any:
            if labels is not None:
                require_listed(present, labels.tolist())
            if len(present) > 2 and (pos_label is None or self.reading.task == "multiclass"):
                raise ValueError(
                    f"y_true is multiclass, with the labels {listed(present)}, but {self.name} has "
                    "one number per row. Pass a score per class, or predicted labels as integers "
                    "or text, or pos_label for one class against the rest."
                )
            return self.reading.positive_rule(present, pos_label)

        return flag_positives(self.true, pos_label, rule)

    @property
    def holds_labels(self) -> bool:
        if self.reading.logits or self.reading.threshold is not None:
            return False
        kind = self.scores.dtype.kind
        return kind != "f" and (
            kind != "O" or all(isinstance(x, int | str | bytes) for x in self.scores)
        )

    @Fact
    def actual(self) -> Array:
        self.prepare(["predicted"])
        return self.actual

    @Fact
    def predicted(self) -> Array:
        if self.holds_labels:
            require_discrete("y_true", self.true)
            self.actual, predicted = same_kind("y_true", self.true, self.name, self.scores)
            return predicted
        require_numbers(self.name, self.scores)
        self.actual = self.positive
        return called_positive(self.name, self.scores, self.reading)

    @Fact
    def order(self) -> Array:
        require_numbers(self.name, self.scores)
        return self.scores

    @Fact
    def _floats(self) -> Array:
        """The scores, checked to be logits or probabilities."""
        scores: Array = self.order if self.order.dtype.char in "efd" else self.order.astype(float)
        if not self.reading.logits:
            require_unit_range(self.name, *extremes(scores))
        return scores

    @Fact
    def confidence(self) -> Array:
        return self._in_blocks(lambda _, z: sigmoid(z)) if self.reading.logits else self._floats

    @Fact
    def log_loss(self) -> Array:
        if self.reading.logits:
            return self._in_blocks(sigmoid_losses)
        least = float(np.finfo(self._floats.dtype).eps)
        return self._in_blocks(lambda positive, p: rowwise.log_losses(positive, p, least))

    @Fact
    def squared_error(self) -> Array:
        def errors(positive: Array, scores: Array) -> Array:
            return rowwise.squared_errors(positive, sigmoid(scores) if logits else scores) / 2

        logits = self.reading.logits
        return self._in_blocks(errors)

    def _in_blocks(self, function: Callable[[Array, Array], Array]) -> Array:
        positive, scores, values = self.positive, self._floats, np.empty(len(self))

        def fill(at: slice) -> None:
            values[at] = function(for_kernel(positive[at]), rowwise.computable(scores[at]))

        threads.each(fill, threads.blocks(len(self), sizes.CACHE_ROWS + 1), len(self))
        return values
