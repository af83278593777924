"""Check, number and tally class labels."""

from tpfp._kernels.labels.encoding import (
    STAGED,
    copy_within,
    extremes,
    flag_one_of_two,
    flag_ones,
    has_nan,
    number_objects,
    number_patterns,
    number_range,
    renumber,
)
from tpfp._kernels.labels.tallies import (
    LabelRangeError,
    count_equal,
    row_blocks,
    sum_by,
    tally,
    tally_columns,
    tally_rows,
    tally_two,
)

__all__ = [
    "STAGED",
    "LabelRangeError",
    "copy_within",
    "count_equal",
    "extremes",
    "flag_one_of_two",
    "flag_ones",
    "has_nan",
    "number_objects",
    "number_patterns",
    "number_range",
    "renumber",
    "row_blocks",
    "sum_by",
    "tally",
    "tally_columns",
    "tally_rows",
    "tally_two",
]
