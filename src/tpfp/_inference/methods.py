"""Choose the method that suits a metric and its rows, and say when not to trust it."""

import math
from typing import Any, NamedTuple

import numpy as np

from tpfp._inference.bootstrap import Bootstrap, PercentileBootstrap
from tpfp._inference.confidence import (
    DOWN,
    UP,
    ConfidenceInterval,
    ErrorMoments,
    SamplingDistribution,
)
from tpfp._inference.data import PairedData
from tpfp._inference.delong import DeLong
from tpfp._inference.estimand import Estimand
from tpfp._inference.influence import FEWEST_BLOCKS, Delta, Jackknife, Sections
from tpfp._inference.proportions import Wilson
from tpfp._inference.resampling import is_compiled
from tpfp._inputs.grouping import Grouping
from tpfp._inputs.messages import warn_if_nan, warn_undefined
from tpfp._kernels.resample.bootstrap import ROC_AUC
from tpfp._runtime.arrays import Array
from tpfp._summaries import Aggregator
from tpfp._table import Metric

FEWEST_UNITS = 10  # effective ones, for an interval without a warning
_FEWEST_MISRANKED = 2.5  # rows of the rarer class, for an AUC's uncorrected interval
_SECTION_UNITS = 50  # of the rarest class
_FEWEST_SECTIONS = 10
_MOST_SECTIONS = 100
_SECTIONED_ROWS = 20_000  # fewer are resampled quickly
_SERVES = {
    "delong": "the ROC AUC of independent, unweighted rows of two classes",
    "wilson": "a proportion of independent, unweighted rows",
    "mcnemar": "a proportion of independent, unweighted rows",
    "delta": "means, proportions, the ROC AUC and average precision",
    "jackknife": "the other metrics of predicted labels or of sums over rows",
    "sections": "the other metrics of the scores' order, with 500 rows or clusters of each class",
}


def sampling_distribution(estimand: Estimand, many_tests: bool = False) -> SamplingDistribution:
    """Apply the method that was asked for, or the one that suits."""
    match choose(estimand, many_tests):
        case "delong":
            return DeLong(estimand)
        case "wilson" | "mcnemar":
            return Wilson(estimand)
        case "delta":
            return Delta(estimand)
        case "jackknife":
            return Jackknife(estimand)
        case "sections":
            return _SectionsWhereLarge(estimand)
    return Bootstrap(estimand) if estimand.settings.automatic else PercentileBootstrap(estimand)


def choose(estimand: Estimand, many_tests: bool = False) -> str:
    entry, settings = estimand.metric.entry, estimand.settings
    asked, simple = settings.method, estimand.design.is_simple
    is_auc = entry.compiled == ROC_AUC
    smooth = estimand.means is not None or entry.area is not None
    subtracts = type(estimand.metric.summary).as_sums is not Aggregator.as_sums
    worth_it = asked == "sections" or len(estimand.batches[0]) > _SECTIONED_ROWS
    sectioned = not (smooth or subtracts or estimand.metric.is_ranked) and worth_it
    serves = {
        "delong": estimand.is_plain_auc,
        "wilson": simple and estimand.is_proportion,
        "mcnemar": simple and estimand.is_proportion,
        "delta": smooth,
        "jackknife": subtracts and not smooth,
        "sections": sectioned and _sections(estimand).max() > 1,
        "bootstrap": True,
    }
    if asked is None:
        if settings.automatic and many_tests:  # small slices need the corrections that it lacks
            serves["delong"] = False
        elif not (settings.automatic or many_tests) and entry.area and is_compiled(estimand):
            serves["delta"] = False  # a call that steers the draws gets them, as it always has
        return next(name for name in serves if serves[name])
    if serves[asked]:
        return asked
    given = {"sample_weight": estimand.design.weights, "cluster": estimand.data.clusters}
    obstacles = [name for name, value in given.items() if value is not None]
    if not (obstacles and (is_auc if asked == "delong" else estimand.means)):
        obstacles = [f"metric={estimand.metric.name!r} on these rows"]
    raise ValueError(
        f"method={asked!r} is for {_SERVES[asked]}, so it cannot take {' or '.join(obstacles)}. "
        "Leave method out, or use 'bootstrap'."
    )


def draws_at_random(estimand: Estimand) -> bool:
    """Tell whether one of many tests may rest on random draws, which other groups' rows shift."""
    if (method := choose(estimand, many_tests=True)) != "jackknife":
        return method in ("sections", "bootstrap")
    if (distinct := estimand.distinct_rows) is None:
        return True
    return bool(np.bincount(estimand.design.rows.codes[distinct.rows]).max() > FEWEST_BLOCKS)


def _sections(estimand: Estimand) -> Array:
    """Return how many each group is cut into; 1 if it is too small."""
    sections = np.minimum(estimand.size.rarest // _SECTION_UNITS, _MOST_SECTIONS)
    return np.where(sections < _FEWEST_SECTIONS, 1, sections).astype(np.int64)


class _SectionsWhereLarge(Sections):
    """The groups that are too small for sections are resampled."""

    def __init__(self, estimand: Estimand) -> None:
        sections = _sections(estimand)
        super().__init__(estimand, sections)
        self.small = sections == 1
        self.others = Bootstrap(estimand, self.small) if self.small.any() else None

    def moments(self, model: int, minus: int | None = None) -> ErrorMoments:
        own = super().moments(model, minus)
        if self.others is None:
            return own
        return ErrorMoments(*np.where(self.small, self.others.moments(model, minus), own))


class MarginTests(NamedTuple):
    """The first model against the second, by group. The interval is of first minus second."""

    low: Array
    high: Array
    std_error: Array
    p_loss: Array  # one-sided, for a loss greater than the margin
    p_gain: Array
    least_p_value: Array  # that these rows could have given; 1 if they allow no test


def test_margins(
    data: PairedData, metric: Metric, groups: Grouping | None, values: Array, margins: Any
) -> MarginTests:
    """Test two models' `values[model, group]`, given a margin for all groups or for each."""
    with np.errstate(all="ignore"):
        estimand = Estimand(data, metric, groups, values)
        return margin_tests(sampling_distribution(estimand, many_tests=True), margins)


def margin_tests(distribution: SamplingDistribution, margins: Any) -> MarginTests:
    better = UP if distribution.estimand.metric.entry.higher_is_better else DOWN
    difference = distribution.difference(0, 1)
    return MarginTests(
        *difference.interval(),
        difference.p_beyond(-better * margins, -better),
        difference.p_beyond(0, better),
        difference.least_p_value(),
    )


def doubtful(distribution: SamplingDistribution, model: int, found: ConfidenceInterval) -> Array:
    """Flag the groups whose interval is not to be trusted."""
    size = distribution.estimand.size
    flags = (np.round(size.rarest) < FEWEST_UNITS) | ~(found.low < found.high)
    if _is_uncorrected(distribution):
        flags |= _misranked(distribution.values[model], size.units) < _FEWEST_MISRANKED
    return np.asarray(flags)


def doubt_of(
    distribution: SamplingDistribution, model: int, found: ConfidenceInterval
) -> str | None:
    """Say why the interval of all rows is `doubtful`, if it is."""
    estimand, value = distribution.estimand, distribution.values[model].item()
    cause = too_few_units(estimand) or without_width(value, found)
    if cause is None and _is_uncorrected(distribution):
        return lopsided(value, estimand.size.units.item())
    return cause


def _is_uncorrected(distribution: SamplingDistribution) -> bool:
    """Whether the interval is one of the two that pROC gives for an AUC, and no score interval."""
    as_published = isinstance(distribution, DeLong | PercentileBootstrap)
    return as_published and distribution.estimand.is_plain_auc


def all_defined(distribution: SamplingDistribution) -> bool:
    """Tell whether every model has a value on all rows, and warn if not."""
    if defined := not np.isnan(distribution.values).any():
        return defined
    metric = distribution.estimand.metric
    warn_if_nan(math.nan, metric.name, metric.entry.undefined_when)
    return False


def too_few_units(estimand: Estimand) -> str | None:
    """Say so, if the value of all rows rests on too few to show how they vary."""
    _, units, rarest = (number.item() for number in estimand.size)
    if round(rarest) >= FEWEST_UNITS:
        return None
    few = _counted(rarest, estimand.unit)
    sizes = None if estimand.by_query else estimand.class_sizes
    if sizes is not None and sizes.units.shape[1] == 2:
        return scarce_class(sizes.units.item(0), sizes.units.item(1), estimand.unit)
    if rarest < units:
        return f"the mean over the classes includes a rare one, which is in only {few}"
    return f"{'it rests on' if sizes is None else 'all but the largest class are in'} only {few}"


def scarce_class(negatives: float, positives: float, unit: str) -> str | None:
    if round(fewest := min(negatives, positives)) >= FEWEST_UNITS:
        return None
    scarce = "positives" if fewest == positives else "negatives"
    return f"the {scarce} are in only {_counted(fewest, unit)}"


def without_width(value: float, found: ConfidenceInterval) -> str | None:
    if found.low == found.high:
        return f"it has no width, as these rows give a value of {value:.4g} however they are drawn"
    return None


def lopsided(auc: float, rarer_rows: float) -> str | None:
    """Near 0 or 1, a few misranked rows make an AUC's error, and the sample may lack them."""
    if _misranked(auc, rarer_rows) >= _FEWEST_MISRANKED:
        return None
    return (
        f"an AUC of {auc:.4g} from {rarer_rows:,.0f} rows of a class rests on very few misranked "
        "ones, and may well be nearer to 0.5"
    )


def _misranked(auc: Any, rarer_rows: Any) -> Any:
    return np.minimum(auc, 1 - auc) * rarer_rows


def warn_of_doubt(found: ConfidenceInterval, cause: str | None) -> None:
    undefined = math.isnan(found.low.item())
    if cause := cause or ("a value is not finite" if undefined else None):
        verdict = "undefined, so it is NaN" if undefined else "not to be trusted"
        warn_undefined(f"The confidence interval is {verdict}: {cause}.")


def _counted(effective: float, unit: str) -> str:
    number = round(effective)
    units = f"{number} {unit if number == 1 else unit.replace('y', 'ie') + 's'}"
    return units if math.isclose(effective, number) else f"{units}, given their uneven weight"
