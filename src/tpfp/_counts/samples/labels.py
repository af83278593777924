"""The facts of rows that have several labels."""

from collections.abc import Collection

import numpy as np

from tpfp._counts.samples.column import ColumnSample
from tpfp._counts.samples.facts import Fact, Sample, called_positive
from tpfp._inputs.indicators import IGNORED, flag_indicators
from tpfp._inputs.models import Model
from tpfp._runtime.arrays import Array


class LabelSample(Sample):
    """Several labels per row, each with a score or a predicted flag. Cells may be `IGNORED`."""

    @property
    def actual(self) -> Array:
        return self.true

    @property
    def order(self) -> Array:
        return self.scores

    @Fact
    def predicted(self) -> Array:
        reading = self.reading
        if self.scores.dtype.kind in "biu" and not reading.logits and reading.threshold is None:
            return np.asarray(flag_indicators(self.name, self.scores))
        return called_positive(self.name, self.scores.ravel(), reading).reshape(self.true.shape)

    @Fact
    def cells(self) -> "CellSample":
        return CellSample(self)

    def prepare(self, facts: Collection[str]) -> None:
        super().prepare({*facts} & {"predicted"})


class CellSample(ColumnSample):
    """The cells of multilabel rows that count, each as a row of its own."""

    def __init__(self, sample: LabelSample) -> None:
        true = sample.true.ravel()
        self.kept = slice(None) if true.dtype.kind == "b" else np.flatnonzero(true != IGNORED)
        self.rows, self.columns = np.divmod(np.arange(len(true))[self.kept], sample.true.shape[1])
        self.positive = true[self.kept].astype(np.bool_, copy=False)
        weights = None if sample.weights is None else sample.weights[self.rows]
        scores = sample.scores.ravel()[self.kept]
        super().__init__(
            Model(sample.name, "column", self.positive, scores, weights), sample.reading
        )
        self.least = sample.least
