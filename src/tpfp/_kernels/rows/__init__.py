"""Passes over a matrix of scores, by row or by column."""

from tpfp._kernels.rows import rowwise
from tpfp._kernels.rows.class_axis import ClassAxis
from tpfp._kernels.rows.columns import map_columns
from tpfp._kernels.rows.logits import Softmax, sigmoid, sigmoid_losses
from tpfp._kernels.rows.margins import hinge_losses

__all__ = [
    "ClassAxis",
    "Softmax",
    "hinge_losses",
    "map_columns",
    "rowwise",
    "sigmoid",
    "sigmoid_losses",
]
