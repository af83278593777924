"""Line each model's rows up for the bootstrap, and say which unit each row is drawn with."""

import math

import numpy as np

from tpfp._kernels import engine
from tpfp._kernels.forms import Points, Rows
from tpfp._kernels.resample.bootstrap import Ranking
from tpfp._kernels.resample.ranks import descending_order
from tpfp._runtime.arrays import Array, index_dtype

# Weights are rescaled to leave room both for light rows and for a heavy one drawn many times.
_HEAVIEST_EXPONENT = 900


def rank_models(models: list[Rows], counts: list[Points], clusters: Array | None) -> list[Ranking]:
    """Without clusters, the units are the rows in the order of the first model's line.

    Without weights, the result does not depend on the order in which the rows came.
    """
    positive, weights = models[0].positive, models[0].weights
    dtype = index_dtype(len(positive))
    if weights is None and clusters is None and len(models) == 1:  # tied rows are all alike
        return [Ranking(*_rises(counts[0], dtype), None, None)]
    if weights is not None:
        weights = np.ldexp(weights, _HEAVIEST_EXPONENT - math.frexp(weights.max())[1])
        counts = [engine.count(model._replace(weights=None)) for model in models]

    orders = [descending_order(model) for model in models]
    if clusters is None and len(models) > 1:
        orders[0] = _order_by_both(positive, orders[:2], counts[:2])
    lines = [_positives_first(positive, order) for order in orders]
    if clusters is None:
        places = _spread(np.arange(len(positive), dtype=dtype), lines[0])
        units = [None, *(places[line] for line in lines[1:])]
    else:
        units = [clusters[line].astype(dtype) for line in lines]
    return [
        Ranking(*_rises(points, dtype), line_units, None if weights is None else weights[line])
        for points, line, line_units in zip(counts, lines, units, strict=True)
    ]


def _rises(points: Points, dtype: type[np.unsignedinteger]) -> tuple[Array, Array, Array]:
    _, tp, fp, _ = points
    before = np.flatnonzero(tp[1:] != tp[:-1])
    columns = np.append(tp[before], tp[-1]), fp[before], fp[before + 1]
    return columns[0].astype(dtype), columns[1].astype(dtype), columns[2].astype(dtype)


def _order_by_both(positive: Array, orders: list[Array], counts: list[Points]) -> Array:
    """Order by the first model, and its ties by the second."""
    first, second = (
        _spread(np.repeat(np.arange(len(points.thresholds)), np.diff(points.tp + points.fp)), order)
        for order, points in zip(orders, counts, strict=True)
    )
    return descending_order(Rows(positive, -(first * len(counts[1].thresholds) + second), None))


def _positives_first(positive: Array, order: Array) -> Array:
    flags = positive[order]
    return np.concatenate([order.compress(flags), order.compress(~flags)])


def _spread(values: Array, order: Array) -> Array:
    """Give each row its value, from values that are in this order."""
    by_row = np.empty_like(values)
    by_row[order] = values
    return by_row
