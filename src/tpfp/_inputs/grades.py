"""Read true labels as grades of relevance."""

import numpy as np

from tpfp._kernels.labels import extremes
from tpfp._runtime.arrays import Array, compiles

_MAX_GRADE = 1e200  # so that no sum of gains overflows


def read_grades(true: Array, signed: bool = False) -> Array:
    """Check numbers that have no gaps, and give them a dtype that can be ordered."""
    if true.dtype.kind == "b":
        return np.asarray(true.view(np.uint8) != 0)  # True may be any byte
    least, most = extremes(true)
    if least < 0 and not signed:
        raise ValueError(
            f"y_true holds {least}, but relevance must not be negative. Give 0 to rows that are "
            "not relevant."
        )
    if max(most, -least) > _MAX_GRADE:
        raise ValueError(
            f"y_true holds {max(least, most, key=abs)}, but relevance must be within {_MAX_GRADE}."
        )
    return true if compiles(true.dtype) else true.astype(np.float64)
