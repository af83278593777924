"""Every metric from its definition, by brute force in exact arithmetic. It imports no tpfp."""

from decimal import Decimal, localcontext
from fractions import Fraction
from itertools import pairwise


def _plain(values):
    return values.tolist() if hasattr(values, "tolist") else list(values)


def _rows(first, second, weights):
    weights = [1] * len(first) if weights is None else map(Fraction, _plain(weights))
    return [row for row in zip(_plain(first), _plain(second), weights, strict=True) if row[2]]


def counts(y, scores, weights=None):
    """Return (threshold, tp, fp) for each distinct score, descending."""
    rows = _rows(y, scores, weights)
    return [
        (
            threshold,
            sum(w for label, score, w in rows if score >= threshold and label == 1),
            sum(w for label, score, w in rows if score >= threshold and label != 1),
        )
        for threshold in sorted({score for _, score, _ in rows}, reverse=True)
    ]


def _segments(y, scores, weights):
    points = [(Fraction(tp), Fraction(fp)) for _, tp, fp in counts(y, scores, weights)]
    return list(pairwise([(Fraction(0), Fraction(0)), *points])), *points[-1]


def roc_auc(y, scores, weights=None):
    rows = _rows(y, scores, weights)
    positives = [(score, w) for label, score, w in rows if label == 1]
    negatives = [(score, w) for label, score, w in rows if label != 1]
    halves = sum(v * w * ((a > b) + (a >= b)) for a, v in positives for b, w in negatives)
    return Fraction(halves, 2 * sum(v for _, v in positives) * sum(w for _, w in negatives))


def partial_auc(y, scores, weights, max_fpr):
    segments, positives, negatives = _segments(y, scores, weights)
    limit, area = Fraction(max_fpr), 0
    for (tp0, fp0), (tp1, fp1) in segments:
        width = min(fp1, limit * negatives) - fp0
        if width > 0:
            area += width * (tp0 + (tp1 - tp0) * width / (fp1 - fp0) / 2) / positives / negatives
    chance = limit**2 / 2
    return (1 + (area - chance) / (limit - chance)) / 2


def average_precision(y, scores, weights=None):
    precision = {t: Fraction(tp, tp + fp) for t, tp, fp in counts(y, scores, weights)}
    positives = [(score, w) for label, score, w in _rows(y, scores, weights) if label == 1]
    return sum(w * precision[score] for score, w in positives) / sum(w for _, w in positives)


def pr_auc(y, scores, weights=None):
    """Integrate tp / (a * tp + b) over each segment, with digits to spare for the cancellation."""
    segments, positives, _ = _segments(y, scores, weights)

    def decimal(fraction):
        return Decimal(fraction.numerator) / fraction.denominator

    with localcontext(prec=80):
        area = Decimal(0)
        for (tp0, fp0), (tp1, fp1) in segments:
            if tp1 > tp0:
                a = 1 + (fp1 - fp0) / (tp1 - tp0)
                b = tp0 + fp0 - a * tp0
                area += decimal((tp1 - tp0) / a)
                if b:
                    area -= decimal(b / a**2) * decimal((tp1 + fp1) / (tp0 + fp0)).ln()
        return area / decimal(positives)


def break_even(y, scores, weights=None):
    segments, positives, _ = _segments(y, scores, weights)
    for (tp0, fp0), (tp1, fp1) in segments:
        if tp1 + fp1 >= positives:
            along = (positives - tp0 - fp0) / (tp1 + fp1 - tp0 - fp0)
            return (tp0 + along * (tp1 - tp0)) / positives
    raise AssertionError("the last point holds every positive")


def dominates(first, second, curve):
    """Compare precision or FPR close to both ends of each stretch between the curves' recalls."""
    both = [_segments(*rows) for rows in (first, second)]
    recalls = sorted({0} | {tp / total for steps, total, _ in both for _, (tp, _) in steps})

    def merit(segments, positives, negatives, recall):
        tp = recall * positives
        (tp0, fp0), (tp1, fp1) = next(s for s in segments if s[0][0] < tp < s[1][0])
        fp = fp0 + (fp1 - fp0) * (tp - tp0) / (tp1 - tp0)
        return tp / (tp + fp) if curve == "pr" else -fp / negatives

    near = Fraction(1, 10**30)
    probes = [r for low, high in pairwise(recalls) for r in (low + near, high - near)]
    gaps = [merit(*both[0], recall) - merit(*both[1], recall) for recall in probes]
    return min(gaps) >= 0 and max(gaps) > 0


def outcomes(y, predicted, weights, label):
    """Return tp, fp, fn, tn for one class against the rest."""
    rows = _rows(y, predicted, weights)
    return tuple(
        sum(w for a, b, w in rows if (a == label, b == label) == cell)
        for cell in [(True, True), (False, True), (True, False), (False, False)]
    )


def mcc(y, predicted, weights=None):
    """The correlation between the one-hot true and predicted labels."""
    rows = _rows(y, predicted, weights)
    total = Fraction(sum(w for *_, w in rows))
    labels = {label for row in rows for label in row[:2]}

    def covariance(i, j):
        def mean(*columns, label):
            return sum(row[2] for row in rows if all(row[c] == label for c in columns)) / total

        return sum(mean(i, j, label=k) - mean(i, label=k) * mean(j, label=k) for k in labels)

    square = covariance(0, 1) ** 2 / (covariance(0, 0) * covariance(1, 1))
    return float(square) ** 0.5 * (1 if covariance(0, 1) >= 0 else -1)


def kappa(first, second, weights, power):
    """One minus the cost of the rows as paired, over that of all possible pairings."""
    rows = _rows(first, second, weights)
    labels = sorted({*_plain(first), *_plain(second)})

    def cost(a, b):
        return abs(labels.index(a) - labels.index(b)) ** power if a != b else 0

    chance = sum(v * w * cost(a, b) for a, _, v in rows for _, b, w in rows)
    observed = sum(w * cost(a, b) for a, b, w in rows)
    return float(1 - Fraction(observed * sum(w for *_, w in rows), chance))
