"""The outcomes of multilabel predictions, by label or by row."""

from typing import Any

import numpy as np

from tpfp._counts.cells import Outcomes
from tpfp._inputs.foreign import is_sparse
from tpfp._inputs.indicators import Multilabel
from tpfp._kernels.labels import sum_by, tally_columns, tally_rows
from tpfp._runtime.arrays import Array


def by_label(targets: Multilabel) -> Outcomes:
    true, predicted, weights, _ = targets
    if not is_sparse(true):
        tn, fp, fn, tp = tally_columns(true, predicted, weights)
        return Outcomes(tp, fp, fn, tn)
    rows, labels = true.shape
    amounts = np.ones(rows, np.int64) if weights is None else weights
    tp, fp, fn = (
        sum_by(cells.indices.astype(np.int64), amounts.repeat(np.diff(cells.indptr)), labels)
        for cells in _sparse_cells(true, predicted)
    )
    tn = amounts.sum() - tp - fp - fn
    if weights is not None:  # subtraction loses the light rows beside heavy ones
        for heavy in np.flatnonzero(tn < weights.sum() / 1024).tolist():
            tn[heavy] = weights[
                (true[:, [heavy]] + predicted[:, [heavy]]).toarray()[:, 0] == 0
            ].sum()
    return Outcomes(tp, fp, fn, tn)


def by_row(targets: Multilabel, columns: Array | None = None) -> Outcomes:
    """Count the labels of each row, or only those in `columns`. Weights play no part."""
    true, predicted = (m if columns is None else m[:, columns] for m in targets[:2])
    if not is_sparse(true):
        tn, fp, fn, tp = tally_rows(true, predicted)
        return Outcomes(tp, fp, fn, tn)
    tp, fp, fn = (np.diff(m.indptr).astype(np.int64) for m in _sparse_cells(true, predicted))
    return Outcomes(tp, fp, fn, true.shape[1] - tp - fp - fn)


def _sparse_cells(true: Any, predicted: Any) -> tuple[Any, Any, Any]:
    return true.multiply(predicted), predicted > true, true > predicted
