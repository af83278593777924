"""Passes over a matrix of scores, by row or by column."""

from tpfp._kernels.rows.class_scores import (
    ClassAxis,
    RowIndex,
    Softmax,
)
from tpfp._kernels.rows.column import sigmoid, sigmoid_losses
from tpfp._kernels.rows.layout import BFLOAT16, map_columns
from tpfp._kernels.rows.odds import allocate_columns, write_log_odds
from tpfp._kernels.rows.row_statistics import RowStatistics
from tpfp._kernels.rows.rowwise import hinge_losses

__all__ = [
    "BFLOAT16",
    "ClassAxis",
    "RowIndex",
    "RowStatistics",
    "Softmax",
    "allocate_columns",
    "column",
    "hinge_losses",
    "map_columns",
    "rowwise",
    "sigmoid",
    "sigmoid_losses",
    "write_log_odds",
]
