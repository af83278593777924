"""Decisions and uncertainty from their definitions, by brute force. It imports no tpfp."""

import math
from fractions import Fraction
from itertools import product
from statistics import variance

from tests import oracle


def _ratio(top, bottom):
    return Fraction(top) / bottom if bottom else None


def _youden(tp, fp, fn, tn):
    return _ratio(tp, tp + fn) - _ratio(fp, fp + tn)


def _signed_square_of_mcc(tp, fp, fn, tn):
    covariance = tp * tn - fp * fn
    return _ratio(covariance * abs(covariance), (tp + fp) * (tp + fn) * (tn + fp) * (tn + fn))


def fbeta(beta):
    square = Fraction(beta) ** 2
    return lambda tp, fp, fn, tn: _ratio((1 + square) * tp, (1 + square) * tp + square * fn + fp)


# None where undefined.
METRICS = {
    "precision": lambda tp, fp, fn, tn: _ratio(tp, tp + fp),
    "recall": lambda tp, fp, fn, tn: _ratio(tp, tp + fn),
    "specificity": lambda tp, fp, fn, tn: _ratio(tn, tn + fp),
    "fpr": lambda tp, fp, fn, tn: _ratio(fp, tn + fp),
    "accuracy": lambda tp, fp, fn, tn: _ratio(tp + tn, tp + fp + fn + tn),
    "error_rate": lambda tp, fp, fn, tn: _ratio(fp + fn, tp + fp + fn + tn),
    "f1": fbeta(1),
    "youden": _youden,
    "mcc": _signed_square_of_mcc,
}


def as_float(name, exact):
    if exact is None:
        return math.nan
    return math.copysign(math.sqrt(abs(exact)), exact) if name == "mcc" else float(exact)


def candidates(y, scores, weights=None):
    """Return (threshold, (tp, fp, fn, tn)) for predicting nothing, then for each score."""
    points = [(math.inf, 0, 0), *oracle.counts(y, scores, weights)]
    _, positives, negatives = points[-1]
    return [(t, (tp, fp, positives - tp, negatives - fp)) for t, tp, fp in points]


def best(options, metric, max_fpr=None, min_precision=None, min_recall=None):
    """Return the (value, threshold) of the best of these candidates, or None."""

    def meets(name, sign, limit, counts):
        value = METRICS[name](*counts)
        return limit is None or (value is not None and sign * (value - Fraction(str(limit))) >= 0)

    limits = ("fpr", -1, max_fpr), ("precision", 1, min_precision), ("recall", 1, min_recall)
    allowed = [(metric(*c), t) for t, c in options if all(meets(*limit, c) for limit in limits)]
    return max((pair for pair in allowed if pair[0] is not None), default=None)


def top(y, scores, weights, k):
    """Take from each row the share of its tie that fits; return tp, fp, fn, tn."""
    rows = oracle._rows(y, scores, weights)

    def taken(score):
        above = sum(w for _, other, w in rows if other > score)
        tied = sum(w for _, other, w in rows if other == score)
        return min(1, max(0, (Fraction(k) - above) / tied))

    shares = [(label, w * taken(score), w * (1 - taken(score))) for label, score, w in rows]
    cells = (1, 1), (0, 1), (1, 2), (0, 2)
    return tuple(sum(row[side] for row in shares if row[0] == label) for label, side in cells)


def partial_auc(y, scores, weights, axis, low, high, standardized):
    """Over TPR, it is the area over FPR of the mirror image: other class, reversed scores."""
    low, high = Fraction(low), Fraction(high)
    if axis == "tpr":
        y, scores, low, high = 1 - y, -1.0 * scores, 1 - high, 1 - low

    def area_up_to(limit):
        if not limit:
            return 0
        chance = limit**2 / 2
        return chance + (2 * oracle.partial_auc(y, scores, weights, limit) - 1) * (limit - chance)

    area, chance = area_up_to(high) - area_up_to(low), (high**2 - low**2) / 2
    return (1 + (area - chance) / (high - low - chance)) / 2 if standardized else area


def delong_variance(y, a, b=None):
    """The variance of a's AUC, or of a's minus b's, from the table of all pairs."""
    y, a, b = y.tolist(), a.tolist(), [0] * len(y) if b is None else b.tolist()
    positives, negatives = ([i for i, label in enumerate(y) if label == k] for k in (1, 0))

    def won(scores, i, j):
        return Fraction((scores[i] > scores[j]) + (scores[i] >= scores[j]), 2)

    table = [[won(a, i, j) - won(b, i, j) for j in negatives] for i in positives]
    sides = table, list(zip(*table, strict=True))
    return sum(variance([sum(row) / len(row) for row in side]) / len(side) for side in sides)


def statistic(metric, y, scores, weights, max_fpr):
    if metric == "recall":
        return best(candidates(y, scores, weights), METRICS["recall"], max_fpr)[0]
    return getattr(oracle, metric)(y, scores, weights)


def every_resample(strata):
    """Yield all equally likely resamples, as lists of rows. A stratum lists its units' rows."""
    draws = (product(units, repeat=len(units)) for units in strata)
    for resample in product(*draws):
        yield [row for units in resample for unit in units for row in unit]
