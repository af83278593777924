"""Passes over a matrix of scores, by row or by column."""

from tpfp._kernels.rows import rowwise
from tpfp._kernels.rows.class_axis import ClassAxis, Picked
from tpfp._kernels.rows.columns import map_columns
from tpfp._kernels.rows.halves import BFLOAT16
from tpfp._kernels.rows.logits import Softmax, log_odds, sigmoid, sigmoid_losses
from tpfp._kernels.rows.margins import hinge_losses
from tpfp._kernels.rows.standings import Standings

__all__ = [
    "BFLOAT16",
    "ClassAxis",
    "Picked",
    "Softmax",
    "Standings",
    "hinge_losses",
    "log_odds",
    "map_columns",
    "rowwise",
    "sigmoid",
    "sigmoid_losses",
]
