"""The table of metrics. The layers above take any of its names, and compute none themselves."""

from tpfp._table.metric import Metric
from tpfp._table.queries import QuerySelection
from tpfp._table.registry import ENTRIES, find_metric, select
from tpfp._table.selection import Selection

__all__ = ["ENTRIES", "Metric", "QuerySelection", "Selection", "find_metric", "select"]
