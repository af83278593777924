"""One pass over the predictions, which keeps only their counts."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from tpfp._cli.io.dataset import Dataset, Predictions
from tpfp._cli.io.labels import ClassVocabulary
from tpfp._counts.cells import Cells, pool_cells
from tpfp._counts.confusion_matrix import ConfusionMatrix
from tpfp._counts.threshold_counts import ThresholdCounts
from tpfp._streaming.binary import Accumulator
from tpfp._streaming.predicted import ConfusionAccumulator


class Tally(NamedTuple):
    counts: dict[str, ThresholdCounts]
    matrices: dict[str, ConfusionMatrix]  # labelled False and True, or else by the classes' names


def tally(predictions: Dataset, batches: Iterable[Predictions]) -> Tally:
    accumulators: dict[str, Accumulator] = defaultdict(Accumulator)
    by_code: dict[str, ConfusionAccumulator] = defaultdict(ConfusionAccumulator)
    for rows in batches:
        for name, scores in rows.scores.items():
            true = predictions.classes.as_counted(rows.labels)
            accumulators[name].update(true, scores, sample_weight=rows.weights)
        for name, preds in rows.preds.items():
            by_code[name].update(rows.labels, preds, sample_weight=rows.weights)
    matrices = {name: one.result() for name, one in by_code.items()}
    for name, matrix in matrices.items():
        codes, true, predicted, _ = matrix._cells
        used = ({*codes[side].tolist()} for side in (true, predicted))
        predictions.classes.require_shared(predictions.place(name), *used)
    return Tally(
        {name: one.result() for name, one in accumulators.items()},
        {name: _named(one, predictions.classes) for name, one in matrices.items()},
    )


def _named(by_code: ConfusionMatrix, classes: ClassVocabulary) -> ConfusionMatrix:
    if classes.is_binary():
        labels = np.array([False, True])
        places = classes.is_positive().astype(np.int64)
    else:
        order = classes.in_order()
        labels, places = np.array(classes.names, object)[order], np.argsort(order)
    _, true, predicted, counts = cells = by_code._cells
    moved = places[cells.labels]
    return ConfusionMatrix(pool_cells(Cells(labels, moved[true], moved[predicted], counts)), None)
