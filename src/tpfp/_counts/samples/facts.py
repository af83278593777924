"""What all samples share. A fact is worked out when it is first asked for, and then kept."""

from collections.abc import Callable, Collection
from typing import Any, Generic, Self, TypeVar

import numpy as np

from tpfp._inputs.exact import at_or_above
from tpfp._inputs.models import Model
from tpfp._inputs.reading import Reading
from tpfp._kernels.labels import extremes
from tpfp._runtime.arrays import Array

Value = TypeVar("Value")


class Fact(Generic[Value]):
    """`functools.cached_property` holds one lock for all instances before Python 3.12."""

    def __init__(self, function: Callable[[Any], Value]) -> None:
        self.function = function

    def __get__(self, sample: Any, _: object = None) -> Value:
        value = vars(sample)[self.function.__name__] = self.function(sample)
        return value


class Sample:
    """One model's rows. Every array in an instance, but for `classes`, has an entry per row."""

    actual: Any  # beside `predicted`, as labels that can be compared
    predicted: Any
    order: Any  # numbers that rank the rows as the scores do, in a column per class
    confidence: Any  # the probability of the positive class in a column, else of the top class
    rank: Any  # of the true class among class scores, from 0
    log_loss: Any
    squared_error: Any

    def __init__(self, model: Model, reading: Reading, query: Array | None = None) -> None:
        self.name, self.form, self.true, self.scores, self.weights, self.classes, self.cube = model
        self.reading, self.query = reading, query

    def __len__(self) -> int:
        return len(self.true)

    @Fact
    def least(self) -> float:
        """How far the log loss keeps probabilities from 0 and 1: their dtype's epsilon."""
        dtype = (self.scores if self.cube is None else self.cube).dtype
        return float(np.finfo(dtype if dtype.char in "efd" else float).eps)

    def prepare(self, facts: Collection[str]) -> None:
        """Work out facts now, in as few passes as will do."""
        for name in facts:
            getattr(self, name)

    def take(self, rows: Array, weights: Array | None = None) -> Self:
        """Return some rows, in any order, with the facts known so far; perhaps weighed anew."""
        part = object.__new__(type(self))
        for name, value in vars(self).items():
            by_row = isinstance(value, np.ndarray) and name != "classes"
            if not isinstance(value, Sample):
                vars(part)[name] = value[rows] if by_row else value
        vars(part).update(whole=False, weights=part.weights if weights is None else weights)
        return part


def require_unit_range(name: str, least: Any, most: Any) -> None:
    if least < 0 or most > 1:
        raise ValueError(
            f"{name} holds {least if least < 0 else most}, which is no probability. If the scores "
            "are logits, pass logits=True."
        )


def called_positive(name: str, scores: Array, reading: Reading) -> Array:
    threshold = reading.threshold
    if threshold is None and not reading.logits:
        least, most = extremes(scores)
        if least < 0 or most > 1:
            raise ValueError(
                f"{name} holds {least if least < 0 else most}, so 0.5 is no evident threshold. "
                "Pass threshold, or logits=True, or predicted labels as integers or text."
            )
    if threshold is None:
        threshold = 0 if reading.logits else 0.5
    return at_or_above(scores, threshold)


def as_floats(scores: Array) -> Array:
    return scores if scores.dtype.char in "efd" else scores.astype(np.float64)
