"""Add tables of counts whose scores may differ in dtype."""

import numpy as np

from tpfp._counts.frozen import require_addable
from tpfp._inputs.exact import comparable
from tpfp._kernels.counts import merge
from tpfp._kernels.forms import Points

NO_POINTS = Points(np.empty(0), np.zeros(1, np.int64), np.zeros(1, np.int64))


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
