"""`check`: which checks a gate makes, and which of them fail."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike

from tpfp._inference import defaults
from tpfp._inference.checks import (
    Checks,
    Tester,
    of_coverage,
    of_lost_metrics,
    of_metrics,
)
from tpfp._inference.confidence import holm
from tpfp._inference.data import keys_of, read_data, require_direction
from tpfp._inference.findings import explain
from tpfp._inference.margins import Margin, by_metric, read_margin
from tpfp._inference.methods import MarginTests
from tpfp._inference.options import InferenceOptions, read_settings, shows_inference_options
from tpfp._inference.sliced import Sweeps
from tpfp._inference.slicing import Key, read_depth, slicings_of
from tpfp._inputs.batch import Convention
from tpfp._inputs.grouping import Grouping
from tpfp._inputs.messages import argument, warn
from tpfp._inputs.options import check_flag
from tpfp._results.gate import (
    COVERAGE,
    Gate,
    advice_on_tiny_slices,
    directions,
    is_overall,
    take,
)
from tpfp._table import select

_VERDICTS = ("worse", "undefined", "unclear", "no worse", "better")  # in the order of the table
_WITH_UNSCORED = Convention(keeps_unscored=True)


@shows_inference_options
def check(
    y_true: ArrayLike | None,
    score_new: ArrayLike,
    score_old: ArrayLike,
    *,
    metrics: str | Iterable[str] | None = None,
    by: ArrayLike | Mapping[str, ArrayLike] | None = None,
    depth: int = 1,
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
        Keys by name. Each value of each key is a slice. Cut a number or a time with `bands`.
    depth : int
        2 also checks each combination of two keys' values, under the same correction. There may
        be 1,000,000 slices in all.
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
        It has `passed` and `findings`, and prints as a table: `assert gate.passed, gate`. If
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
    names, keys = keys_of(by)
    depth = read_depth(depth, len(names))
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

    slicings = slicings_of([*map(Key.of, names, each)], len(old), depth)
    sweeps = Sweeps(data)
    checks = [*of_lost_metrics(lost, old, margins)]
    checks += of_metrics(sweeps, selection, margins, slicings)
    testers: dict[str, Tester] = {
        metric.name: partial(of_metrics, sweeps, type(selection)([metric]), margins)
        for metric in selection.metrics
    }
    if old.options["nan_policy"] == "omit" and (old.dropped_rows or old.form == "labels"):
        whole, each = read_data(y_true, scores, keys, settings, options, _WITH_UNSCORED)
        either = np.flatnonzero(whole.batches[0].scored | whole.batches[1].scored)
        scored = [batch.scored[either] for batch in whole.batches]
        units = whole.batches[0].query if whole.clusters is None else whole.clusters
        if not scored[0].all():
            units = None if units is None else units[either]
            testers[COVERAGE] = partial(of_coverage, scored, units, margins[COVERAGE], settings)
            each = [Grouping(labels, codes[either]) for labels, codes in each]
            checks += testers[COVERAGE](
                slicings_of([*map(Key.of, names, each)], len(either), depth)
            )
    with np.errstate(all="ignore"):
        joined = Checks.joined(checks)
        gate = _judge(joined, testers, given, settings.level, bool(strict), old.dropped_rows)
    if gate.passed:  # then its summary is seldom read
        for advice in advice_on_tiny_slices(gate, str, argument("tpfp.bands()")):
            warn(advice, UserWarning)
    return gate


def _judge(
    checks: Checks,
    testers: Mapping[str, Tester],
    margin: Margin | dict[str, Margin],
    level: float,
    strict: bool,
    dropped_rows: int,
) -> Gate:
    tests = MarginTests(*checks.tests.T)
    signs = directions(checks.metric)
    overall = is_overall(checks.key)
    difference = checks.new - checks.old
    gain = checks.gain
    undefined = np.isnan(gain)
    lost = checks.lost
    same = np.abs(difference) <= checks.noise

    of_loss = holm(checks.p_loss)
    settled = [undefined, same, gain == math.inf]
    of_gain = holm(np.select(settled, [math.nan, 1, 0], tests.p_gain))
    worse = of_loss < 1 - level
    holms_factor = max(1, int(np.count_nonzero(of_loss >= 1 - level)))  # for the next failure
    could_fail = np.isinf(gain) | (tests.least_p_value * holms_factor < 1 - level)
    tested = worse | (could_fail & ~undefined)

    least_gain = np.where(gain == math.inf, gain, np.where(signs > 0, tests.low, -tests.high))
    better = (of_gain < 1 - level) & (least_gain > 0)
    cleared = (least_gain >= -checks.margins) | (same & ~(tests.std_error > checks.noise))
    ranks = np.select([undefined, worse, ~tested, better, cleared], [1, 0, 2, 4, 3], 2)
    verdict = np.array(_VERDICTS)[ranks]
    failed = worse | (overall & (undefined | (strict & (verdict == "unclear"))))
    clearest = [np.where(worse, key, 0) for key in (gain, of_loss)]
    order = np.lexsort((*clearest, ranks, failed | tested, ~(failed & lost), ~failed))
    explains = failed & ~worse
    explains[explain(checks, order[worse[order]], testers, level)] = True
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
        explains=explains,
        margins=checks.margins,
        dropped_rows=dropped_rows,
        strict=strict,
    )
    # The findings lead. Then come a lost metric, the clearest failures, and of those the largest.
    return take(gate, order[np.argsort(~explains[order], kind="stable")])
