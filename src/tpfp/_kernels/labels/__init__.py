"""Check, number and tally class labels."""

from tpfp._kernels.labels.indicators import row_blocks, tally_columns, tally_rows
from tpfp._kernels.labels.numbering import number_objects, number_patterns, number_range, renumber
from tpfp._kernels.labels.pairs import StrayLabelError, sum_by, tally, tally_two
from tpfp._kernels.labels.scan import extremes, flag_one_of_two, flag_ones, has_nan
from tpfp._kernels.labels.tray import Tray

__all__ = [
    "StrayLabelError",
    "Tray",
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
