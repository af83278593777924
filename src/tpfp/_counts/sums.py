"""Add tables of counts whose scores may differ in dtype."""

from collections.abc import Sequence

import numpy as np

from tpfp._counts.frozen import require_addable
from tpfp._inputs.exact import comparable
from tpfp._inputs.table import MAX_WEIGHT
from tpfp._kernels import engine
from tpfp._kernels.counts import add_in_pairs, merge, steps_of
from tpfp._kernels.types import Points, Rows
from tpfp._runtime.arrays import compiles

NO_POINTS = Points(np.empty(0), np.zeros(1, np.int64), np.zeros(1, np.int64))
_FEW_TABLES, _ROWS_PER_THRESHOLD = 16, 4


def add_all(tables: Sequence[Points]) -> Points:
    """Add any number of tables. Many are quicker to count again, as rows, than to merge."""
    (dtype, weighted), *others = {(t.thresholds.dtype, t.steps is not None) for t in tables}
    size = sum(len(table.thresholds) for table in tables)
    total = sum(table.tp.item(-1) + table.fp.item(-1) for table in tables)
    recountable = 0 < total <= (MAX_WEIGHT if weighted else _ROWS_PER_THRESHOLD * size)
    if others or not (recountable and compiles(dtype)) or len(tables) <= _FEW_TABLES:
        return add_in_pairs(add_points, tables)
    scores = np.concatenate([table.thresholds for table in tables])
    sides = [*map(np.concatenate, zip(*map(steps_of, tables), strict=True))]
    parts = [scores[side > 0] if weighted else scores.repeat(side) for side in sides]
    weights = np.concatenate([side[side > 0] for side in sides]) if weighted else None
    positive = np.array([True, False]).repeat([*map(len, parts)])
    return engine.count(Rows(positive, np.concatenate(parts), weights))


def add_points(first: Points, second: Points) -> Points:
    if not (len(first.thresholds) and len(second.thresholds)):
        return first if len(first.thresholds) else second
    require_addable(first.tp[-1:] + first.fp[-1:], second.tp[-1:] + second.fp[-1:])
    one, other = comparable(first.thresholds, second.thresholds)
    dtype = np.result_type(one, other)
    return merge(
        first._replace(thresholds=np.asarray(one, dtype)),
        second._replace(thresholds=np.asarray(other, dtype)),
    )
