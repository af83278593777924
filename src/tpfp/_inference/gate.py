"""`check` and its result."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from tpfp._inference import defaults
from tpfp._inference.methods import errors_of
from tpfp._inference.spread import holm
from tpfp._inference.study import (
    Method,
    Seed,
    as_arguments,
    named_columns,
    read_plan,
    read_study,
    require_direction,
)
from tpfp._inference.subject import Subject
from tpfp._inputs.grouping import Grouping
from tpfp._inputs.options import Options, read_number, shows_options
from tpfp._results.base import Record, format_table
from tpfp._runtime.arrays import Array
from tpfp._table import find_metric, select

_VERDICTS = ("worse", "undefined", "unclear", "no worse", "better")  # in the order of the table
_NUMBERS = ("old", "new", "difference", "low", "high", "p_value")
_STORAGE_NOISE = 1e-7  # what writing the same scores as float32 or as text may move a metric by


@dataclass(frozen=True, eq=False, repr=False)
class Gate(Record):
    """Whether a new model is worse than an old one anywhere. Get one from `check`.

    Every array has an entry for each check, and the failures come first.

    Attributes
    ----------
    metric : array of str
    key, label : array of objects
        The slice: the key's name and its value. Both are None for all rows.
    old, new, difference, low, high : array
        The difference is new minus old, and its interval is not corrected for the many checks.
    p_value : array
        One-sided, for a loss greater than the margin, after Holm's correction.
    verdict : array of str
        "worse"; "undefined"; "unclear", where the interval allows a loss greater than the margin;
        "no worse", where it does not; or "better", after the same correction as for "worse".
    margin, level : float
    """

    __module__ = "tpfp"
    metric: Array
    key: Array
    label: Array
    old: Array
    new: Array
    difference: Array
    low: Array
    high: Array
    p_value: Array
    verdict: Array
    margin: float
    level: float

    @property
    def failed(self) -> Array:
        """Flag the checks that are worse, or undefined on all rows."""
        overall = np.array([key is None for key in self.key])
        return np.asarray((self.verdict == "worse") | (overall & (self.verdict == "undefined")))

    @property
    def passed(self) -> bool:
        return not self.failed.any()

    @property
    def summary(self) -> str:
        """One sentence on the outcome: the clearest failure, or the largest loss left open."""
        names = [
            f"{m} {f'in {s}' if s else 'overall'}"
            for m, s in zip(self.metric, self._slices(), strict=True)
        ]
        checks, failures = f"{len(self):,} check{'s' * (len(self) > 1)}", int(self.failed.sum())
        if failures:
            change = f"went from {self.old[0]:.4g} to {self.new[0]:.4g}"
            cause = change if self.verdict[0] == "worse" else "is undefined"
            return f"Failed {failures:,} of {checks}: {names[0]} {cause}."
        reach = np.where(_directions(self.metric) > 0, -self.low, self.high)
        open_losses = np.where((self.verdict == "unclear") & (reach > 0), reach, 0)
        if not open_losses[widest := open_losses.argmax()]:
            return f"Passed {checks}: none shows a loss greater than {self.margin:g}."
        return (
            f"Passed {checks}, though the data cannot rule out a loss of "
            f"{open_losses[widest]:.2g} in {names[widest]}."
        )

    def to_dict(self) -> dict[str, Any]:
        """Return the columns "metric", "slice", "old", "new", "difference", "low", "high",
        "p_value" and "verdict". A slice is text such as "country=DE", or None for all rows.
        """
        numbers = {name: getattr(self, name) for name in _NUMBERS}
        return {"metric": self.metric, "slice": self._slices(), **numbers, "verdict": self.verdict}

    def __bool__(self) -> bool:
        return self.passed

    def __len__(self) -> int:
        return len(self.metric)

    def __repr__(self) -> str:
        columns = self.to_dict() | {"slice": [name or "overall" for name in self._slices()]}
        return f"{format_table(f'Gate(passed={self.passed})', columns, most=20)}\n{self.summary}"

    def _slices(self) -> list[str | None]:
        pairs = zip(self.key, self.label, strict=True)
        return [None if key is None else f"{key}={label}" for key, label in pairs]


@shows_options
def check(
    y_true: ArrayLike,
    score_new: ArrayLike,
    score_old: ArrayLike,
    *,
    metrics: str | Iterable[str] | None = None,
    by: ArrayLike | Mapping[str, ArrayLike] | None = None,
    margin: float = 0.0,
    level: float = 0.95,
    method: Method | None = None,
    n_resamples: int = 500,
    cluster: ArrayLike | None = None,
    rng: Seed = 0,
    sample_weight: ArrayLike | None = None,
    query: ArrayLike | None = None,
    **options: Unpack[Options],
) -> Gate:
    """Test whether a new model is worse than an old one, overall or in any slice.

    Parameters
    ----------
    y_true, score_new, score_old : array-like
        As for `compare`. The log loss clips both at the epsilon of the coarser dtype.
    metrics : str or list of str, optional
        By default the ROC AUC and average precision, with the log loss for probabilities or
        logits; accuracy and "f1_macro" for predicted labels; "ndcg@10" with `query`.
    by : array-like, dict or frame, optional
        Keys by name. Each value of each key is a slice; keys are not combined.
    margin : float
        The loss that is tolerated, in each metric's own units.
    level : float
        That of the intervals. Models that are equally good fail with a chance of at most 1 - level.
    method, n_resamples, cluster, rng, sample_weight
        As for `compare`. The default `rng` gives the same result on every run.
    query : array-like, optional
        As for `measure`.
    **options

    Returns
    -------
    Gate
        It has `passed`, and prints as a table: `assert gate.passed, gate`.

    Raises
    ------
    ValueError, TypeError
        As `compare` does, or if a metric has no direction.

    Examples
    --------
    >>> y, old, new = [0, 1] * 20, [0, 1] * 20, [0, 1] * 12 + [1, 0] * 8
    >>> check(y, new, old, metrics="accuracy").summary
    'Failed 1 of 1 check: accuracy overall went from 1 to 0.6.'
    """
    selection = None if metrics is None else select(metrics, query is not None)
    margin = float(read_number("margin", margin, 0, 1e300))
    plan = read_plan(method, level, n_resamples, rng)
    named = {} if by is None or (isinstance(by, Mapping) and not by) else named_columns("by", by)
    keys = {"by": by} if named is None else as_arguments("by", named)
    names = [str(getattr(by, "name", None) or "by")] if named is None else [*named]
    scores = {"score_new": score_new, "score_old": score_old}
    study, each = read_study(y_true, scores, keys, cluster, sample_weight, query, options, plan)
    # Or a confident miss would cost 16 as float32 and 36 as float64, and the dtype would decide.
    least = max(batch.epsilon for batch in study.batches)
    for batch in study.batches:
        batch.epsilon = least
    selection = selection or select(defaults.for_a_gate(study.batches), query is not None)
    require_direction(selection)

    places: list[tuple[str, str | None, Any]] = []
    numbers = []
    for key, groups in [(None, None), *zip(names, each, strict=True)]:
        values = np.array([selection.measure(s, groups, groups is None) for s in study.batches])
        for metric, own in zip(selection.metrics, values.swapaxes(0, 1), strict=True):
            places += [(metric.name, key, label) for label in _labels(groups)]
            with np.errstate(all="ignore"):
                numbers.append(_test(Subject(study, metric, groups), own, margin))
    with np.errstate(all="ignore"):
        return _judge(places, np.hstack(numbers), margin, plan.level)


def _labels(groups: Grouping | None) -> list[Any]:
    if groups is None:
        return [None]
    return [*groups.labels] if groups.labels.dtype.kind in "Mm" else groups.labels.tolist()


def _directions(metrics: Iterable[str]) -> Array:
    return np.array([1 if find_metric(name).entry.higher_is_better else -1 for name in metrics])


def _test(subject: Subject, values: Array, margin: float) -> Array:
    """Return rows of old, new and the `Spread`, and of the p-values for a loss and for a gain."""
    subject.values = new, old = values
    errors, up = errors_of(subject), subject.metric.entry.higher_is_better
    spread, if_lower = errors.between(0, 1, margin if up else 0)
    if_higher = errors.between(1, 0, 0 if up else margin)[1]
    return np.array([old, new, *spread, *((if_lower, if_higher) if up else (if_higher, if_lower))])


def _judge(places: list[Any], numbers: Array, margin: float, level: float) -> Gate:
    metric, key, label = (np.fromiter(column, object) for column in zip(*places, strict=True))
    old, new, low, high, std_error, of_loss, of_gain = numbers
    signs, undefined = _directions(metric), np.isnan(old) | np.isnan(new)
    difference = np.where(new == old, 0, new - old)
    same, gain = np.abs(difference) < _STORAGE_NOISE, signs * difference
    of_loss, of_gain = (
        holm(np.select([undefined, same, sign * gain == -math.inf], [math.nan, 1, 0], p_values))
        for sign, p_values in ((1, of_loss), (-1, of_gain))
    )
    least_gain = np.where(signs > 0, low, -high)
    cleared = (least_gain >= -margin) | (same & ~(std_error > _STORAGE_NOISE))
    worse, better = of_loss < 1 - level, (of_gain < 1 - level) & (least_gain > 0)
    ranks = np.select([undefined, worse, better, cleared], [1, 0, 4, 3], 2)
    failed = worse | (undefined & np.array([name is None for name in key]))
    order = np.lexsort((np.where(worse, of_loss, 0), ranks, ~failed))
    columns = metric.astype(str), key, label, old, new, difference, low, high, of_loss
    verdict = np.array(_VERDICTS)[ranks]
    return Gate(*(column[order] for column in (*columns, verdict)), margin, level)  # type: ignore[call-arg, arg-type]
