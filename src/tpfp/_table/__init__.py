"""The table of metrics. The layers above take any of its names, and name none themselves."""

from collections.abc import Iterable
from functools import lru_cache

from tpfp._counts.summaries import Lists
from tpfp._table.metric import Metric, find_metric
from tpfp._table.queries import QuerySelection
from tpfp._table.selection import Selection

__all__ = ["Metric", "QuerySelection", "Selection", "find_metric", "select"]


def select(names: str | Iterable[str], by_query: bool = False) -> Selection:
    """Look up one name or several. A name that is repeated counts once."""
    if isinstance(names, str):
        return _select((str(names),), by_query)
    if not isinstance(names, Iterable):
        raise TypeError(f"Name a metric by text, or several in a list; got {names!r}.")
    if not (wanted := tuple(dict.fromkeys(find_metric(name).name for name in names))):
        raise ValueError("Name at least one metric; list_metrics() gives every name.")
    return _select(wanted, by_query)


@lru_cache(maxsize=256)
def _select(names: tuple[str, ...], by_query: bool) -> Selection:
    metrics = [*map(find_metric, names)]
    if cut_offs := [metric.number for metric in metrics if metric.entry.graded]:
        deepest = Lists(None if None in cut_offs else max(cut_offs))  # one ordering serves them all
        metrics = [m._replace(summary=deepest) if m.entry.graded else m for m in metrics]
    return (QuerySelection if by_query else Selection)(metrics)
