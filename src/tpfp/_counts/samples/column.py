"""The facts of rows that have one score or one predicted label."""

from collections.abc import Callable, Collection
from typing import Any

import numpy as np

from tpfp._counts.samples.facts import Fact, Sample, called_positive, require_unit_range
from tpfp._inputs.columns import is_text
from tpfp._inputs.encoding import distinct
from tpfp._inputs.grades import read_grades
from tpfp._inputs.labels import listed, require_discrete, require_listed, same_kind
from tpfp._inputs.scored import flag_positives
from tpfp._inputs.table import require_numbers
from tpfp._kernels.labels import extremes
from tpfp._kernels.rows import rowwise, sigmoid, sigmoid_losses
from tpfp._runtime import sizes, threads
from tpfp._runtime.arrays import Array, for_kernel


class ColumnSample(Sample):
    """A score or a predicted label per row."""

    graded = False  # whether a metric of a ranked list is asked for

    def prepare(self, facts: Collection[str]) -> None:
        self.graded |= "relevance" in facts
        for name in facts:
            if name != "rank":  # only class scores have it
                getattr(self, name)

    @property
    def _may_be_grades(self) -> bool:
        return self.reading.pos_label is None and not is_text(self.true)

    @Fact
    def relevance(self) -> Array:
        return read_grades(self.true if self._may_be_grades else self.positive)

    @Fact
    def positive(self) -> Array:
        labels, pos_label = self.reading.labels, self.reading.pos_label
        if (self.graded or self.query is not None) and self._may_be_grades:
            return np.asarray(self.true > 0)

        def rule(present: list[Any], pos_label: Any) -> Any:
            if labels is not None:
                require_listed(present, labels.tolist())
            if self.reading.task == "multiclass":
                raise ValueError(
                    f"task is 'multiclass', but {self.name} has one score for each true label. "
                    "Pass a score per class. If y_true is one-hot, pass y_true.argmax(-1)."
                )
            if len(present) > 2 and pos_label is None:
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
        if kind == "O" and not is_text(self.scores):  # numbers that no dtype holds exactly
            return all(isinstance(number, int) for number in self.scores)
        return kind != "f"

    @Fact
    def actual(self) -> Array:
        self.prepare(["predicted"])
        return self.actual

    @Fact
    def predicted(self) -> Array:
        if self.holds_labels:
            require_discrete("y_true", self.true)
            if self.reading.task == "binary" and len(present := distinct(self.true)) > 2:
                raise ValueError(
                    f"task is 'binary', but y_true holds {listed(present.tolist())}. Pass "
                    "task='multiclass', or ignore_index for rows that should not count."
                )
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
        return self._in_blocks(lambda positive, p: rowwise.log_losses(positive, p, self.least))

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
