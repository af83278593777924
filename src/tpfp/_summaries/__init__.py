"""Rows become small summaries that add, and every metric is a function of one summary."""

from tpfp._summaries.aggregator import Aggregator, ClassValues
from tpfp._summaries.cells import Cells, Outcomes
from tpfp._summaries.confusion import ByClass, Confusion, DenseMatrix, Matrix, Square
from tpfp._summaries.lists import Lists, Ranking
from tpfp._summaries.points import Stack
from tpfp._summaries.sums import Sums, Terms, Totals
from tpfp._summaries.thresholds import Tables, Thresholds

__all__ = [
    "Aggregator",
    "ByClass",
    "Cells",
    "ClassValues",
    "Confusion",
    "DenseMatrix",
    "Lists",
    "Matrix",
    "Outcomes",
    "Ranking",
    "Square",
    "Stack",
    "Sums",
    "Tables",
    "Terms",
    "Thresholds",
    "Totals",
]
