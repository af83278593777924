"""Choose the method that suits a metric and its rows, and say when not to trust it."""

import math
from typing import NamedTuple

import numpy as np

from tpfp._inference import binary, deviations
from tpfp._inference.bootstrap import PooledResamples
from tpfp._inference.by_row import columns_of, lone_column
from tpfp._inference.proportions import Proportions
from tpfp._inference.spread import Errors, Spread
from tpfp._inference.study import Study
from tpfp._inference.subject import Subject
from tpfp._inputs.messages import ONE_CLASS, warn_if_nan, warn_undefined
from tpfp._inputs.statistics import derive
from tpfp._kernels import engine
from tpfp._kernels.types import Rows
from tpfp._runtime.arrays import Array
from tpfp._summaries import Confusion, Sums, Thresholds
from tpfp._table import Metric

HANDFUL = 9  # units
_TOO_FEW_TO_RANK = 2  # of one class, for the methods in `binary`
_SECTION_UNITS = 50  # of the rarest class
_FEWEST_SECTIONS, _MOST_SECTIONS = 10, 100
_SECTIONED_ROWS = 20_000  # fewer are resampled in about a second
_SERVES = {
    "delong": "the ROC AUC of independent, unweighted rows of two classes",
    "wilson": "a proportion of independent, unweighted rows",
    "mcnemar": "a proportion of independent, unweighted rows",
    "delta": "means, proportions, the ROC AUC and average precision",
    "jackknife": "the other metrics of predicted labels or of sums over rows",
    "sections": "the other metrics of the scores' order, with 500 rows or clusters of each class",
}


class Finding(NamedTuple):
    """The errors of all rows as one group; None if a value is undefined, which has warned."""

    errors: Errors | None
    method: str
    doubt: str | None = None
    values: tuple[float, ...] = ()  # each model's, if there are no errors but may be values

    def warn(self, spread: Spread, symptom: str | None) -> None:
        """Warn once: of too few units to show how they vary, or else of the `symptom`."""
        undefined = math.isnan(spread.low.item())
        if cause := self.doubt or symptom or ("a value is not finite" if undefined else None):
            verdict = "undefined, so it is NaN" if undefined else "not to be trusted"
            warn_undefined(f"The confidence interval is {verdict}: {cause}.")


def find_errors(study: Study, metric: Metric) -> Finding:
    method, entry = study.plan.method, metric.entry
    if models := _two_classes(study, metric):
        plain = study.clusters is None and models[0].weights is None
        if binary.has_delong(metric) and plain and method in (None, "delong"):
            return _of_binary(study, metric, models, "delong")
        if method == "bootstrap" or (method is None and entry.area):
            return _of_binary(study, metric, models, "bootstrap")
    subject = Subject(study, metric, None)
    if (chosen := _choose(subject)) == "bootstrap" and models:
        return _of_binary(study, metric, models, chosen)
    if np.isnan(subject.values).any():
        warn_if_nan(math.nan, metric.name, entry.undefined_when)
        return Finding(None, chosen, values=tuple(subject.values[:, 0].tolist()))
    return Finding(errors_of(subject), chosen, _doubt(subject))


def errors_of(subject: Subject) -> Errors:
    """Return the errors within each group, by the general methods."""
    match _choose(subject):
        case "delong":
            return deviations.by_delong(subject)
        case "wilson" | "mcnemar":
            return Proportions(subject)
        case "delta":
            return deviations.by_delta(subject)
        case "jackknife":
            return deviations.by_jackknife(subject)
        case "sections" if (large := (sections := _sections(subject)) > 1).any():
            errors = deviations.by_sections(subject, sections)
            return (
                errors if large.all() else _Mixed(large, errors, PooledResamples(subject, ~large))
            )
    return PooledResamples(subject, np.ones(subject.units.groups, np.bool_))


def units_behind(subject: Subject) -> Array:
    """Return for each group the units of the class that limits how well its value is known."""
    return subject.evidence[_is_macro(subject)]


def _choose(subject: Subject) -> str:
    entry, kind, asked = subject.metric.entry, subject.metric.summary, subject.plan.method
    has_delong = binary.has_delong(subject.metric)
    smooth = bool(subject.means or entry.area)
    sectioned = not smooth and isinstance(kind, Thresholds)
    worth_it = asked == "sections" or len(subject.rows.owners) > _SECTIONED_ROWS
    serving = {
        "delong": has_delong and subject.plain and _lone_columns(subject.study, subject.metric),
        "wilson": subject.is_proportion,
        "mcnemar": subject.is_proportion,
        "delta": smooth,
        "jackknife": not smooth and isinstance(kind, Confusion | Sums),
        "sections": sectioned and worth_it and _sections(subject).max() > 1,
        "bootstrap": True,
    }
    if asked is None or serving[asked]:
        return asked or next(name for name in serving if serving[name])
    given = {"sample_weight": subject.weights, "cluster": subject.study.clusters}
    obstacles = [name for name, value in given.items() if value is not None]
    if not (obstacles and (has_delong if asked == "delong" else subject.means)):
        obstacles = [f"metric={subject.metric.name!r} on these rows"]
    raise ValueError(
        f"method={asked!r} is for {_SERVES[asked]}, so it cannot take {' or '.join(obstacles)}. "
        "Leave method out, or use 'bootstrap'."
    )


def _sections(subject: Subject) -> Array:
    """Return how many each group is cut into; 1 if it is too small."""
    sections = np.minimum(np.minimum(*subject.evidence) // _SECTION_UNITS, _MOST_SECTIONS)
    return np.where(sections < _FEWEST_SECTIONS, 1, sections).astype(np.int64)


class _Mixed:
    """One method's errors in the `chosen` groups, and another's in the rest."""

    def __init__(self, chosen: Array, first: Errors, second: Errors) -> None:
        self.chosen, self.both = chosen, (first, second)
        self.values, self.method, self.test = first.values, first.method, first.test

    def of(self, model: int) -> Spread:
        return Spread(*np.where(self.chosen, *(errors.of(model) for errors in self.both)))

    def between(self, a: int, b: int, margin: float | None = None) -> tuple[Spread, Array]:
        (one, p_one), (other, p_other) = (errors.between(a, b, margin) for errors in self.both)
        return Spread(*np.where(self.chosen, one, other)), np.where(self.chosen, p_one, p_other)


def _lone_columns(study: Study, metric: Metric) -> list[Rows] | None:
    for batch in study.batches:
        derive(batch, metric.statistics)
    columns = [*filter(None, (lone_column(metric, batch) for batch in study.batches))]
    return columns if len(columns) == len(study.batches) else None


def _two_classes(study: Study, metric: Metric) -> list[Rows] | None:
    """Return the models' rows for the methods in `binary`. Average precision needs no negative."""
    models = _lone_columns(study, metric) if metric.entry.name in binary.STRATIFIED else None
    all_positive = models and metric.entry.name == "average_precision" and models[0].positive.all()
    return None if all_positive else models


def _of_binary(study: Study, metric: Metric, models: list[Rows], method: str) -> Finding:
    if not min(sizes := binary.class_sizes(models[0].positive, study.clusters)):
        return one_class(method)
    errors: Errors
    if method == "delong":
        rows = models if len(models) > 1 else engine.count(models[0])
        errors = binary.DeLong(rows, study.plan.level)
    else:
        errors = binary.within_classes(metric, models, study.clusters, study.plan)
    return Finding(errors, method, scarce_class(sizes, study.clusters is not None))


def one_class(method: str) -> Finding:
    warn_if_nan(math.nan, "The estimate", ONE_CLASS)
    return Finding(None, method)


def scarce_class(sizes: tuple[int, int], clustered: bool) -> str | None:
    if (fewest := min(sizes)) > _TOO_FEW_TO_RANK:
        return None
    scarce = "positives" if fewest == sizes[0] else "negatives"
    return f"the {scarce} are in only {_count(fewest, 'cluster' if clustered else 'row')}"


def _is_macro(subject: Subject) -> bool:
    metric = subject.metric
    by_default = metric.average is None and metric.entry.classes == "macro by default"
    by_default = by_default and isinstance(metric.summary, Thresholds)
    by_default = by_default and len(columns_of(metric, subject.batches[0])) > 1
    return by_default or metric.average == "macro" or metric.entry.classes == "always averaged"


def _doubt(subject: Subject) -> str | None:
    if (fewest := min(units_behind(subject).item(), subject.evidence[0].item())) > HANDFUL:
        return None
    few = _count(int(fewest), subject.unit)
    if fewest == subject.units.total(subject.counted).item():
        return f"it rests on only {few}"
    if _is_macro(subject) and fewest:
        return f"the mean over the classes includes a rare one, which is in only {few}"
    return f"the positives, or all but the largest class, are in only {few}"


def _count(number: int, unit: str) -> str:
    return f"{number} {unit if number == 1 else unit.replace('y', 'ie') + 's'}"
