"""Rows become small summaries that add, and every metric is a function of one summary."""

from tpfp._counts.summaries.confusion import ByClass, Confusion
from tpfp._counts.summaries.kind import ClassValues, Kind
from tpfp._counts.summaries.lists import Lists, Ranking
from tpfp._counts.summaries.sums import Sums, Terms, Totals
from tpfp._counts.summaries.thresholds import Tables, Thresholds

__all__ = [
    "ByClass",
    "ClassValues",
    "Confusion",
    "Kind",
    "Lists",
    "Ranking",
    "Sums",
    "Tables",
    "Terms",
    "Thresholds",
    "Totals",
]
