"""What each row does to a metric, where the metric's entry lets that be said in closed form."""

from typing import NamedTuple

import numpy as np

from tpfp._inputs.batch import Batch
from tpfp._inputs.grouping import Grouping
from tpfp._kernels.resample.influence import SortedRows, sort_descending
from tpfp._kernels.types import Rows
from tpfp._runtime.arrays import Array
from tpfp._summaries import Confusion, Outcomes, Sums, Thresholds, Totals
from tpfp._summaries.thresholds import classes_of
from tpfp._table.confusion import Rate
from tpfp._table.metric import Metric


class Mean(NamedTuple):
    """A metric that is the weighted sum of `totals` over that of `counts`.

    For a proportion, both are flags.
    """

    totals: Array
    counts: Array


def as_mean(metric: Metric, batch: Batch) -> Mean | None:
    kind, function = metric.summary, metric.entry.function
    if isinstance(kind, Sums) and function is Totals.mean:
        values, _, _, rows = kind.terms_of(batch)
        if rows is None:
            return Mean(values, np.ones(len(values), np.bool_))
        return Mean(np.bincount(rows, values, len(batch)), np.bincount(rows, None, len(batch)))
    if not (isinstance(kind, Confusion) and isinstance(function, Rate) and function.is_proportion):
        return None
    labels, pos_label, form, _, options = kind.of(batch, None)
    if (column := metric.column(labels, pos_label, form, options)) is None:
        return None
    label = column if form == "classes" else labels[column]
    true, called = ((side == label) & (column >= 0) for side in (batch.actual, batch.predicted))
    part, rest = function.split(
        Outcomes(true & called, ~true & called, true & ~called, ~(true | called))
    )
    return Mean(part, part | rest)


def columns_of(metric: Metric, batch: Batch) -> range:
    """Return the columns of scores that a metric of their order averages."""
    kind = metric.summary
    assert isinstance(kind, Thresholds)
    labels, pos_label, form, options = classes_of(batch)
    if kind.pooled or len(labels) == 1:
        return range(1)
    column = metric.column(labels, pos_label, form, options)
    return range(len(labels)) if column is None else range(len(labels))[column:][:1]


def lone_column(metric: Metric, batch: Batch) -> Rows | None:
    """Return the rows that a metric of the scores' order ranks, if it is of one class alone."""
    kind = metric.summary
    if not isinstance(kind, Thresholds) or batch.query is not None or batch.form == "labels":
        return None
    if (kind.pooled and batch.form != "column") or len(columns := columns_of(metric, batch)) > 1:
        return None
    return kind.column(batch, columns[0])[0]._replace(levels=None)


def slopes_of(
    metric: Metric,
    batch: Batch,
    groups: Grouping | None,
    means: Array,
    lines: dict[int, SortedRows],
) -> Array:
    """Return each row's slope of an area, whose value in each group is `means`.

    `lines` keeps the order of a lone column of scores, for other areas and other groups.
    """
    kind, area = metric.summary, metric.entry.area
    assert area is not None
    assert isinstance(kind, Thresholds)
    if batch.form == "column":
        if id(batch) not in lines:
            lines[id(batch)] = sort_descending(kind.column(batch, 0)[0])
        return area.slopes(lines[id(batch)], groups and groups.codes, len(means)).influence

    codes = np.zeros(len(batch), np.int64) if groups is None else groups.codes
    total, shares = np.zeros(len(batch)), np.zeros(len(means))
    for column in columns_of(metric, batch):
        rows, numbers = kind.column(batch, column)
        if not len(rows.scores):
            continue
        own = codes if numbers is None else codes[numbers]
        values, positives, slopes = area.slopes(sort_descending(rows), own, len(means))
        if metric.average == "weighted":  # a positive also adds to its class's share of the mean
            weights = rows.positive if rows.weights is None else rows.positive * rows.weights
            slopes = slopes * positives[own] + weights * (values - means)[own]
        slopes[np.isnan(values)[own]] = 0
        shares += ~np.isnan(values) * (positives if metric.average == "weighted" else 1)
        total += slopes if numbers is None else np.bincount(numbers, slopes, len(batch))
    total /= shares[codes]
    return total
