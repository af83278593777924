"""`check`: which checks a gate makes, and which of them fail."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple, Unpack

import numpy as np
from numpy.typing import ArrayLike

from tpfp._inference import defaults
from tpfp._inference.confidence import holm
from tpfp._inference.data import (
    PairedData,
    as_arguments,
    named_columns,
    read_data,
    require_direction,
)
from tpfp._inference.margins import Margin, by_metric, in_units, read_margin
from tpfp._inference.methods import MarginTests, test_margins
from tpfp._inference.options import (
    InferenceOptions,
    Settings,
    read_settings,
    shows_inference_options,
)
from tpfp._inputs.batch import Batch, Convention
from tpfp._inputs.grouping import Grouping
from tpfp._inputs.labels import encode
from tpfp._inputs.options import check_flag
from tpfp._results.gate import COVERAGE, Gate, directions, is_overall, take
from tpfp._runtime.arrays import Array
from tpfp._table import Metric, Selection, select

_VERDICTS = ("worse", "undefined", "unclear", "no worse", "better")  # in the order of the table
_STORAGE_NOISE = 1e-7  # what writing the same scores as float32 or as text may move a metric by
_WITH_UNSCORED = Convention(keeps_unscored=True)

_Slicing = tuple[str | None, Grouping | None]  # a key and its groups; both None for all rows


class _Checks(NamedTuple):
    """Columns, with an entry for each check."""

    metric: Array
    key: Array
    label: Array
    rows: Array
    old: Array
    new: Array
    margins: Array
    tests: Array  # [check, field of `MarginTests`]


@shows_inference_options
def check(
    y_true: ArrayLike | None,
    score_new: ArrayLike,
    score_old: ArrayLike,
    *,
    metrics: str | Iterable[str] | None = None,
    by: ArrayLike | Mapping[str, ArrayLike] | None = None,
    margin: float | str | Mapping[str, float | str] = 0.0,
    strict: bool = False,
    level: float = 0.95,
    **options: Unpack[InferenceOptions],
) -> Gate:
    """Test whether a new model is worse than an old one, overall or in any slice.

    Parameters
    ----------
    y_true, score_new, score_old : array-like
        As for `compare`. The log loss clips both at the epsilon of the coarser dtype.
    metrics : str or list of str, optional
        By default the ROC AUC and average precision, with the log loss for probabilities or
        logits; accuracy and "f1_macro" for predicted labels; "ndcg@10" with `query`. The old
        model decides: one of its metrics that the new model cannot serve is a failure.
    by : array-like, dict or frame, optional
        Keys by name. Each value of each key is a slice; keys are not combined.
    margin : float, str or dict
        The loss that is tolerated: a number in each metric's own units, text such as "1%" of each
        check's old value, or a dict of those by metric. Its key "default" is for all the others.
    strict : bool
        Also fail unless a loss greater than the margin is ruled out on all rows.
    level : float
        That of the intervals. Models that are equally good fail with a chance of at most 1 - level.
    **options

    Returns
    -------
    Gate
        It has `passed`, and prints as a table: `assert gate.passed, gate`. If
        `nan_policy` omits rows that only the new model lacks, the checks of "coverage" test that.

    Raises
    ------
    ValueError, TypeError
        As `compare` does, or if a metric has no direction, or has a margin but is not checked.

    Examples
    --------
    >>> y, old, new = [0, 1] * 20, [0, 1] * 20, [0, 1] * 12 + [1, 0] * 8
    >>> check(y, new, old, metrics="accuracy").summary
    'Failed 1 of 1 check: accuracy overall went from 1 to 0.6.'
    """
    by_query = options.get("query") is not None
    selection = None if metrics is None else select(metrics, by_query)
    given = read_margin(margin)
    check_flag("strict", strict)
    settings = read_settings(level, options, n_resamples=500, rng=0)
    named = {} if by is None or (isinstance(by, Mapping) and not by) else named_columns("by", by)
    keys = {"by": by} if named is None else as_arguments("by", named)
    names = [str(getattr(by, "name", None) or "by")] if named is None else [*named]
    scores = {"score_new": score_new, "score_old": score_old}
    data, each = read_data(y_true, scores, keys, settings, options)
    # Or a confident miss would cost 16 as float32 and 36 as float64, and the dtype would decide.
    least = max(batch.epsilon for batch in data.batches)
    for batch in data.batches:
        batch.epsilon = least
    old = data.batches[1]
    lost = [] if selection else defaults.lost_by_a_model(*data.batches)
    selection = selection or select(defaults.for_a_gate(data.batches), by_query)
    require_direction(selection)
    selection = data.resolve(selection)
    margins = by_metric(given, [*selection.names, *lost, COVERAGE], data.batches)

    checks = [*_lost_metrics(lost, old, margins)]
    for slicing in [(None, None), *zip(names, each, strict=True)]:
        checks += _metrics(data, selection, slicing, margins)
    if old.options["nan_policy"] == "omit" and (old.dropped_rows or old.form == "labels"):
        whole, each = read_data(y_true, scores, keys, settings, options, _WITH_UNSCORED)
        batches = whole.batches
        units = batches[0].query if whole.clusters is None else whole.clusters
        slicings = [(None, None), *zip(names, each, strict=True)]
        checks += _coverage(batches, units, slicings, margins[COVERAGE], settings)
    joined = _Checks(*map(np.concatenate, zip(*checks, strict=True)))
    with np.errstate(all="ignore"):
        return _judge(joined, given, settings.level, bool(strict), old.dropped_rows)


def _metrics(
    data: PairedData, selection: Selection, slicing: _Slicing, margins: Mapping[str, Margin]
) -> Iterator[_Checks]:
    _, groups = slicing
    rows = _count(np.ones(len(data.batches[0]), np.bool_), groups)
    values = np.array([selection.measure(one, groups, groups is None) for one in data.batches])
    for metric, own in zip(selection.metrics, values.swapaxes(0, 1), strict=True):
        new, old = own
        allowed = in_units(margins[metric.name], old)
        tests = test_margins(data, metric, groups, own, allowed)
        # The worst value is nothing to lose: a precision of 0 means that every alert was false.
        worst = metric.entry.range[0 if metric.entry.higher_is_better else 1]
        if (lost := np.isnan(new) & ~np.isnan(old) & (old != worst)).any():
            tests = _with_sign_test(tests, lost, _abandoned(data.batches, metric, groups))
        yield _checks(metric.name, slicing, rows, own, allowed, tests)


def _abandoned(batches: list[Batch], metric: Metric, groups: Grouping | None) -> Array:
    """Count the old model's predictions of a class that the new one never predicts in the group.

    Of several such classes, the largest counts. If the metric is not one of predicted classes,
    chance does not explain its loss, and the count is infinite.
    """
    if "predicted" not in metric.statistics:
        return np.array(math.inf)
    new, old = (_predicted(*pair).reshape(len(pair[0]), -1) for pair in (batches, batches[::-1]))
    classes, codes = encode(np.concatenate([new, old]).ravel())
    cells = np.arange(new.shape[1])  # a row may have several labels
    if groups is not None:
        cells = cells + new.shape[1] * groups.codes.astype(np.int64)[:, None]
    new, old = codes.reshape(2, *new.shape) + len(classes) * cells
    abandoned, counts = np.unique(old[~np.isin(old, new)], return_counts=True)
    most = np.zeros(1 if groups is None else len(groups.labels))
    np.maximum.at(most, abandoned // (len(classes) * new.shape[1]), counts)
    return most


def _predicted(batch: Batch, other: Batch) -> Array:
    """Return the predicted classes in the same terms as the other model's: flags, or labels."""
    if other.form == "column" and not other.holds_labels:
        return np.asarray(batch.predicted == batch.actual[other.actual.argmax()])
    if batch.form == "classes" and batch.classes is not None:
        return batch.classes.take(batch.predicted)
    return batch.predicted


def _with_sign_test(tests: MarginTests, lost: Array, rows: Array) -> MarginTests:
    """Where the new model has nothing left, test that all of so many rows went the same way."""
    p_values = np.where(lost, 0.5**rows, math.nan)
    return tests._replace(
        p_loss=np.fmin(tests.p_loss, p_values), least_p_value=np.fmin(tests.least_p_value, p_values)
    )


def _lost_metrics(names: list[str], old: Batch, margins: Mapping[str, Margin]) -> Iterator[_Checks]:
    """Give each metric that only the old model can serve one check, which is undefined."""
    unknown = np.array([math.nan])
    untested = MarginTests(*[unknown] * len(MarginTests._fields))
    for name in names:
        (value,) = select(name).measure(old, warn=False)
        allowed = in_units(margins[name], value)
        values = np.array([unknown, value])
        yield _checks(name, (None, None), np.array([len(old)]), values, allowed, untested)


def _coverage(
    batches: list[Batch],
    units: Array | None,
    slicings: list[_Slicing],
    margin: Margin,
    settings: Settings,
) -> Iterator[_Checks]:
    """Test each model's share of rows with a prediction, as the accuracy of having one."""
    either = batches[0].scored | batches[1].scored
    has_new, has_old = (batch.scored[either] for batch in batches)
    if has_new.all():
        return
    clusters = None if units is None else units[either]
    flags = {"score_new": has_new, "score_old": has_old}
    truth = np.ones_like(has_new)
    data, _ = read_data(truth, flags, {}, settings._replace(method=None), {"cluster": clusters})
    (accuracy,) = select("accuracy").metrics
    for key, groups in slicings:
        if groups is not None:
            present, codes = encode(groups.codes[either])
            groups = Grouping(groups.labels[present], codes)
        rows = _count(truth, groups)
        new, old = values = np.array([_count(own, groups) / rows for own in flags.values()])
        allowed = in_units(margin, old)
        tests = test_margins(data, accuracy, groups, values, allowed)
        tests = _with_sign_test(tests, (new == 0) & (old > allowed), rows)
        checks = _checks(COVERAGE, (key, groups), rows, values, allowed, tests)
        yield _Checks(*(column[np.minimum(new, old) < 1] for column in checks))


def _count(flags: Array, groups: Grouping | None) -> Array:
    if groups is None:
        return np.array([np.count_nonzero(flags)])
    return np.bincount(groups.codes[flags], minlength=len(groups.labels))


def _checks(
    metric: str, slicing: _Slicing, rows: Array, values: Array, margins: Array, tests: MarginTests
) -> _Checks:
    key, groups = slicing
    if groups is None:
        labels = [None]
    else:
        labels = [*groups.labels] if groups.labels.dtype.kind in "Mm" else groups.labels.tolist()
    new, old = values
    places = np.full(len(rows), metric), np.full(len(rows), key, object)
    return _Checks(*places, np.fromiter(labels, object), rows, old, new, margins, np.array(tests).T)


def _judge(
    checks: _Checks,
    margin: Margin | dict[str, Margin],
    level: float,
    strict: bool,
    dropped_rows: int,
) -> Gate:
    tests = MarginTests(*checks.tests.T)
    signs = directions(checks.metric)
    overall = is_overall(checks.key)
    difference = checks.new - checks.old
    gain = signs * difference
    undefined = np.isnan(difference)  # also where both values are infinite
    lost = np.isnan(checks.new) & ~np.isnan(checks.old)
    same = np.abs(difference) < _STORAGE_NOISE

    settled = [undefined & ~lost, same, gain == -math.inf]
    of_loss = holm(np.select(settled, [math.nan, 1, 0], tests.p_loss))
    settled = [undefined, same, gain == math.inf]
    of_gain = holm(np.select(settled, [math.nan, 1, 0], tests.p_gain))
    worse = of_loss < 1 - level
    holms_factor = max(1, np.count_nonzero(of_loss >= 1 - level))  # for the next failure
    could_fail = np.isinf(gain) | (tests.least_p_value * holms_factor < 1 - level)
    tested = worse | (could_fail & ~undefined)

    least_gain = np.where(gain == math.inf, gain, np.where(signs > 0, tests.low, -tests.high))
    better = (of_gain < 1 - level) & (least_gain > 0)
    cleared = (least_gain >= -checks.margins) | (same & ~(tests.std_error > _STORAGE_NOISE))
    ranks = np.select([undefined, worse, ~tested, better, cleared], [1, 0, 2, 4, 3], 2)
    verdict = np.array(_VERDICTS)[ranks]
    failed = worse | (overall & (undefined | (strict & (verdict == "unclear"))))
    gate = Gate(
        checks.metric,
        checks.key,
        checks.label,
        checks.old,
        checks.new,
        difference,
        tests.low,
        tests.high,
        of_loss,
        verdict,
        margin,
        level,
        rows=checks.rows,
        failed=failed,
        tested=tested | (failed & lost),
        margins=checks.margins,
        dropped_rows=dropped_rows,
        strict=strict,
    )
    # A lost metric leads the failures. Then come the clearest, and of those the largest.
    clearest = [np.where(worse, key, 0) for key in (gain, of_loss)]
    return take(gate, np.lexsort((*clearest, ranks, failed | tested, ~(failed & lost), ~failed)))
