"""The facts of rows that have a score per class."""

from collections.abc import Callable, Collection
from typing import Any

import numpy as np

from tpfp._counts.samples.facts import Sample, as_floats, require_unit_range
from tpfp._counts.undefined import warn
from tpfp._inputs.scored import rankable
from tpfp._kernels.rows import Softmax, rowwise
from tpfp._runtime.arrays import Array, for_kernel

_SUM_WARNS, _SUM_REFUSES = 0.01, 0.1  # bfloat16 misses 1 by up to 0.004, and rounded text by more


class ClassSample(Sample):
    """`rank` counts the classes ahead of the true one; the first of equals leads."""

    whole: bool | None = None  # whether the rows are all those of the cube, in their order
    _FROM_ONE_PASS = ("predicted", "rank", "confidence", "log_loss", "squared_error", "order")

    @property
    def actual(self) -> Array:
        return self.true

    def __getattr__(self, name: str) -> Any:
        if name not in self._FROM_ONE_PASS:
            raise AttributeError(name)
        self.prepare([name])
        return vars(self)[name]

    def prepare(self, facts: Collection[str]) -> None:
        if not (wanted := {name for name in facts if name in self._FROM_ONE_PASS} - {*vars(self)}):
            return
        assert self.cube is not None
        if "predicted" in wanted and self.reading.threshold is not None:
            raise ValueError(
                f"threshold cannot apply: {self.name} has a score per class, and the highest wins. "
                "To cut at a threshold, pass the positive class's column."
            )
        whole = self.whole is None and len(self) * self.cube.classes == self.cube.values.size
        of_scores = wanted - {"predicted", "rank"}
        if of_scores and not self.reading.logits:
            self._check_probabilities(whole, required=of_scores != {"order"})
            if "order" in wanted:
                self.order = self.cube.matrix(self.scores, whole)
                wanted.remove("order")
        if wanted:
            blocks = self.cube.each_block(
                lambda at, block: self._of_block(wanted, self.true[at], block), self.scores, whole
            )
            vars(self).update({name: np.concatenate([b[name] for b in blocks]) for name in wanted})

    def _of_block(self, wanted: set[str], true: Array, scores: Array) -> dict[str, Array]:
        facts: dict[str, Callable[[], Array]] = {
            "predicted": lambda: scores.argmax(axis=1),
            "rank": lambda: rowwise.ranks(true, rankable(self.name, scores)[0], first_wins=True),
        }
        true = for_kernel(true)
        if wanted - {*facts} and self.reading.logits:
            softmax = Softmax.of(scores)
            shares = softmax.probabilities
            facts |= {"order": softmax.log_odds, "confidence": softmax.confidence}
            facts["log_loss"] = lambda: softmax.losses(true)
        elif wanted - {*facts}:
            given = rowwise.computable(as_floats(scores))
            shares = given.view
            facts["confidence"] = lambda: given.max(axis=1)
            facts["log_loss"] = lambda: rowwise.log_losses(true, given, self.least)
        halved = 2 if scores.shape[1] == 2 else 1  # as for one column, and as scikit-learn does
        facts["squared_error"] = lambda: rowwise.squared_errors(true, shares()) / halved
        return {name: facts[name]() for name in wanted}

    def _check_probabilities(self, whole: bool, required: bool) -> None:
        assert self.cube is not None
        if not required and self.reading.logits is not None:
            return
        least, most, total = rowwise.join_surveys(
            self.cube.each_block(
                lambda _, block: rowwise.survey_block(as_floats(block)), self.scores, whole
            )
        )
        if required:
            require_unit_range(self.name, least, most)
        if abs(total - 1) <= _SUM_WARNS and least >= 0:
            return
        problem = f"A row of {self.name} " + (
            f"holds {least}" if least < 0 else f"adds up to {total:.4g}"
        )
        if required and abs(total - 1) > _SUM_REFUSES:
            raise ValueError(f"{problem}, not to 1. If the scores are logits, pass logits=True.")
        remedy = (
            ""
            if required
            else " Pass logits=True for a softmax, or logits=False to rank each column as it is."
        )
        warn(f"{problem}, so these are no probabilities.{remedy}", UserWarning)
