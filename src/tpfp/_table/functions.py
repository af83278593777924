"""What each row adds to the metrics that are means over rows."""

from tpfp._counts.samples import ClassSample, LabelSample, Sample
from tpfp._counts.summaries import Terms
from tpfp._inputs.indicators import IGNORED


def right(sample: Sample) -> Terms:
    hits = sample.predicted == sample.actual
    if hits.ndim == 2:
        hits = (hits | (sample.true == IGNORED)).all(axis=1)
    return Terms(hits)


def wrong(sample: Sample) -> Terms:
    return Terms(~right(sample).values)


def in_top(sample: ClassSample, k: int) -> Terms:
    return Terms(sample.rank < min(k, 1 << 62))


def log_losses(sample: Sample) -> Terms:
    return of_cells(sample, "log_loss")


def squared_errors(sample: Sample) -> Terms:
    return of_cells(sample, "squared_error")


def of_cells(sample: Sample, fact: str) -> Terms:
    """Return a fact of each row or, with several labels per row, of each cell."""
    if isinstance(sample, LabelSample):
        return Terms(getattr(sample.cells, fact), rows=sample.cells.rows)
    return Terms(getattr(sample, fact))
