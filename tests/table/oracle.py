"""Every named metric from its definition, in plain Python. A new entry of the table needs its own.

A definition divides by zero where the metric is undefined.
"""

import math
from fractions import Fraction
from itertools import groupby, pairwise
from types import SimpleNamespace

import numpy as np

OF_A_COLUMN, OF_OUTCOMES, OF_ROWS, OF_A_LIST = {}, {}, {}, {}


def defines(table, name=None):
    def register(function):
        table[name or function.__name__] = function
        return function

    return register


def mean(values, weights):
    pairs = [(value, weight) for value, weight in zip(values, weights, strict=True) if weight]
    return sum(value * weight for value, weight in pairs) / sum(weight for _, weight in pairs)


# One class against the rest: `column` has the lists `positive`, `p` and `w`.


def cuts(column):
    """Return TP and FP at every threshold, from calling no row to calling all."""
    rows = list(zip(column.positive, column.p, column.w, strict=True))
    return [
        tuple(sum(w for y, p, w in rows if y == side and p >= cut) for side in (True, False))
        for cut in [math.inf, *sorted(set(column.p), reverse=True)]
    ]


def roc(column):
    *_, (positives, negatives) = points = cuts(column)
    return [(fp / negatives, tp / positives) for tp, fp in points]


@defines(OF_A_COLUMN)
def roc_auc(column):
    rows = list(zip(column.positive, column.p, column.w, strict=True))
    pairs = [(a, b) for a in rows for b in rows if a[0] and not b[0]]
    wins = [(a[1] > b[1]) + Fraction(a[1] == b[1], 2) for a, b in pairs]
    return mean(wins, [a[2] * b[2] for a, b in pairs])


@defines(OF_A_COLUMN)
def average_precision(column):
    steps = list(pairwise(cuts(column)))
    return mean([tp / (tp + fp) for _, (tp, fp) in steps], [b[0] - a[0] for a, b in steps])


@defines(OF_A_COLUMN)
def pr_auc(column):
    nodes, shares = np.polynomial.legendre.leggauss(200)
    along, steps = (nodes + 1) / 2, list(pairwise(np.array(cuts(column), float)))
    lines = [a[:, None] + (b - a)[:, None] * along for a, b in steps]
    precisions = [float((tp / (tp + fp)) @ shares / 2) for tp, fp in lines]
    return mean(precisions, [float(b[0] - a[0]) for a, b in steps])


@defines(OF_A_COLUMN)
def ks(column):
    return max(abs(tpr - fpr) for fpr, tpr in roc(column))


@defines(OF_A_COLUMN, "partial_auc@")
def partial_auc(column, limit):
    area = 0
    for (x0, y0), (x1, y1) in pairwise(roc(column)):
        if x0 < (end := min(x1, limit)):
            area += (end - x0) * (y0 + (y1 - y0) * (end - x0) / (x1 - x0) / 2)
    return (1 + (area - limit**2 / 2) / (limit - limit**2 / 2)) / 2


@defines(OF_A_COLUMN, "recall_at_fpr@")
def recall_at_fpr(column, limit):
    return max(tpr for fpr, tpr in roc(column) if fpr <= limit)


@defines(OF_A_COLUMN, "recall_at_precision@")
def recall_at_precision(column, least):
    points = cuts(column)
    return max(tp for tp, fp in points if tp >= least * (tp + fp)) / points[-1][0]


@defines(OF_A_COLUMN, "fpr_at_recall@")
def fpr_at_recall(column, least):
    return min(fpr for fpr, tpr in roc(column) if tpr >= least)


@defines(OF_A_COLUMN, "precision_at_recall@")
def precision_at_recall(column, least):
    points = cuts(column)
    return max(tp / (tp + fp) for tp, fp in points[1:] if tp / points[-1][0] >= least)


@defines(OF_A_COLUMN)
def eer(column):
    for (x0, y0), (x1, y1) in pairwise(roc(column)):
        if x1 + y1 >= 1:
            return x0 + (x1 - x0) * (1 - x0 - y0) / (x1 + y1 - x0 - y0)
    raise AssertionError("the curve ends at (1, 1)")


@defines(OF_A_COLUMN)
def gini(column):
    return 2 * roc_auc(column) - 1


# One class against the rest, from its predicted labels.

OF_OUTCOMES |= {
    "precision": lambda tp, fp, fn, tn: tp / (tp + fp),
    "recall": lambda tp, fp, fn, tn: tp / (tp + fn),
    "specificity": lambda tp, fp, fn, tn: tn / (tn + fp),
    "fpr": lambda tp, fp, fn, tn: fp / (tn + fp),
    "f1": lambda tp, fp, fn, tn: 2 * tp / (2 * tp + fp + fn),
    "iou": lambda tp, fp, fn, tn: tp / (tp + fp + fn),
    "dice": lambda tp, fp, fn, tn: 2 * tp / ((tp + fp) + (tp + fn)),
    "positive_rate": lambda tp, fp, fn, tn: (tp + fp) / (tp + fp + fn + tn),
    "youden": lambda tp, fp, fn, tn: tp / (tp + fn) - fp / (fp + tn),
    "fbeta@": lambda tp, fp, fn, tn, b: (1 + b * b) * tp / ((1 + b * b) * tp + b * b * fn + fp),
}


def outcomes(column):
    rows = list(zip(column.positive, column.called, column.w, strict=True))
    cells = (True, True), (False, True), (True, False), (False, False)
    return [sum((w for *cell, w in rows if tuple(cell) == own), Fraction(0)) for own in cells]


# All classes at once: `rows` has `form`, and the lists `y`, `predicted`, `p` and `w`.


@defines(OF_ROWS)
def accuracy(rows):
    return mean([y == called for y, called in zip(rows.y, rows.predicted, strict=True)], rows.w)


@defines(OF_ROWS)
def error_rate(rows):
    return 1 - accuracy(rows)


@defines(OF_ROWS, "accuracy@")
def top_k(rows, k):
    best = [sorted(range(len(p)), key=lambda c, p=p: -p[c])[: int(k)] for p in rows.p]
    return mean([y in top for y, top in zip(rows.y, best, strict=True)], rows.w)


@defines(OF_ROWS)
def balanced_accuracy(rows):
    recalls = [OF_OUTCOMES["recall"](*outcomes(column_of(rows, y))) for y in set(rows.y)]
    return sum(recalls) / len(recalls)


def by_chance(first, second, w):
    return sum(
        mean([y == c for y in first], w) * mean([y == c for y in second], w) for c in {*first}
    )


@defines(OF_ROWS)
def mcc(rows):
    y, called, w = rows.y, rows.predicted, rows.w
    spread = (1 - by_chance(y, y, w)) * (1 - by_chance(called, called, w))
    return float(accuracy(rows) - by_chance(y, called, w)) / math.sqrt(spread)


@defines(OF_ROWS)
def kappa(rows):
    chance = by_chance(rows.y, rows.predicted, rows.w)
    return (accuracy(rows) - chance) / (1 - chance)


@defines(OF_ROWS)
def quadratic_kappa(rows):
    def cost(predicted):
        return mean([(y - c) ** 2 for y, c in zip(rows.y, predicted, strict=True)], rows.w)

    return 1 - cost(rows.predicted) / mean(
        [cost([c] * len(rows.y)) for c in rows.predicted], rows.w
    )


def as_classes(rows):
    """Return each true class, the probabilities of all, and the weight; by cell if multilabel."""
    cells = list(zip(rows.y, rows.p, rows.w, strict=True))
    if rows.form == "labels":
        cells = [(y, p, w) for ys, ps, w in cells for y, p in zip(ys, ps, strict=True)]
        return [(y, [1 - p, p], w) for y, p, w in cells if y is not None]
    return cells


@defines(OF_ROWS)
def log_loss(rows):
    cells = as_classes(rows)
    return mean([-math.log(p[y]) for y, p, _ in cells], [w for *_, w in cells])


@defines(OF_ROWS)
def brier(rows):
    cells = as_classes(rows)
    errors = [sum((share - (c == y)) ** 2 for c, share in enumerate(p)) for y, p, _ in cells]
    return mean(errors, [w for *_, w in cells]) / (2 if len(cells[0][1]) == 2 else 1)


@defines(OF_ROWS)
def perplexity(rows):
    return math.exp(log_loss(rows))


@defines(OF_ROWS)
def calibration_ratio(rows):
    cells = as_classes(rows)
    return sum(Fraction(p[1]) * w for _, p, w in cells) / sum(w for y, _, w in cells if y)


@defines(OF_A_COLUMN, "normalized_entropy")
def normalized_entropy_of_label(column):
    y, p = [*map(int, column.positive)], [[1 - share, share] for share in column.p]
    return normalized_entropy(SimpleNamespace(form="column", y=y, p=p, w=column.w))


@defines(OF_ROWS)
def normalized_entropy(rows):
    misses = [mean([y != own for y in rows.y], rows.w) for own in rows.y]
    losses = [-math.log1p(-miss) if miss < 0.5 else -math.log(1 - miss) for miss in misses]
    return log_loss(rows) / mean(losses, rows.w)


@defines(OF_ROWS, "ece")
@defines(OF_ROWS, "ece@")
def ece(rows, bins=15):
    cells, gaps = as_classes(rows), {}
    for y, p, w in cells:
        called = p.index(max(p)) if rows.form == "classes" else 1
        place = next(k for k in range(1, int(bins) + 1) if p[called] <= k / int(bins))
        gaps[place] = gaps.get(place, 0) + w * ((y == called) - Fraction(p[called]))
    return sum(map(abs, gaps.values())) / sum(w for *_, w in cells)


def recalibrated(column):
    """Return the isotonic fit of each distinct probability, by the max-min formula."""
    levels, points = sorted(set(column.p), reverse=True), cuts(column)

    def share(first, last):
        tp, fp = (points[last + 1][side] - points[first][side] for side in (0, 1))
        return tp / (tp + fp)

    return {
        level: min(max(share(a, b) for b in range(i, len(levels))) for a in range(i + 1))
        for i, level in enumerate(levels)
    }


@defines(OF_ROWS)
def miscalibration(rows):
    fits = [recalibrated(column_of(rows, c)) for c in range(len(rows.p[0]))]
    fitted = [[fit.get(share, 0) for fit, share in zip(fits, p, strict=True)] for p in rows.p]
    return brier(rows) - brier(SimpleNamespace(**vars(rows) | {"p": fitted}))


# A ranked list: `ties` holds the grades of each distinct score, from the highest down.


def mean_at_each_place(ties, gain):
    return [sum(map(gain, tie)) / len(tie) for tie in ties for _ in tie]


@defines(OF_A_LIST, "ndcg")
@defines(OF_A_LIST, "ndcg@")
def ndcg(ties, k=None, gain=float, retrieved=None):
    found = mean_at_each_place(ties, gain)[:retrieved]
    ideal = sorted((gain(grade) for tie in ties for grade in tie), reverse=True)
    dcg = [sum(g / math.log2(i + 2) for i, g in enumerate(gains[:k])) for gains in (found, ideal)]
    return dcg[0] / dcg[1]


def none_in_top(ties, k):
    """Return the chance that the top k rows hold no relevant one."""
    chance = Fraction(1)
    for tie in ties:
        taken = min(k, len(tie))
        chance *= Fraction(math.comb(tie.count(0), taken), math.comb(len(tie), taken))
        k -= taken
    return chance


def mrr(ties, cut_off=None):
    places = range(1, sum(map(len, ties)) + 1)[:cut_off]
    return sum((none_in_top(ties, k - 1) - none_in_top(ties, k)) / k for k in places)


def hits(ties, k=None):
    return sum(mean_at_each_place(ties, bool)[:k])


@defines(OF_A_LIST, "average_precision@")
def cut_average_precision(ties, k):
    """Go through the places, with the chance of each number of relevant rows so far in a tie."""
    total = place = earlier = 0
    for tie in ties:
        relevant, chances = sum(map(bool, tie)), {0: Fraction(1)}
        for left in range(len(tie), 0, -1)[: max(k - place, 0)]:
            place, following = place + 1, dict.fromkeys(range(len(chances) + 1), 0)
            for seen, chance in chances.items():
                hit = chance * Fraction(relevant - seen, left)
                total += hit * (earlier + seen + 1) / place
                following[seen] += chance - hit
                following[seen + 1] += hit
            chances = following
        earlier += relevant
    return total / hits(ties)


OF_A_LIST |= {
    "mrr@": mrr,
    "ndcg_exp@": lambda ties, k: ndcg(ties, k, lambda grade: 2.0**grade - 1),
    "mrr": mrr,
    "precision@": lambda ties, k: hits(ties, k) / k,
    "recall@": lambda ties, k: hits(ties, k) / hits(ties),
    "hit@": lambda ties, k: 1 - none_in_top(ties, k),
}


def of_list(name, grades, scores):
    stem, at, digits = name.partition("@")
    rows = sorted(zip(scores.tolist(), grades.tolist(), strict=True), reverse=True)
    ties = [[grade for _, grade in tie] for _, tie in groupby(rows, lambda row: row[0])]
    if rows[-1][0] == -math.inf:  # not retrieved, so beyond every cut-off
        if not at and any(grades):
            depth = len(rows) - len(ties[-1])
            return OF_A_LIST[stem](ties, depth) if stem == "mrr" else ndcg(ties, None, float, depth)
        ties.insert(-1, [0] * int(digits or 0))
    return OF_A_LIST[stem + at](ties, *[int(digits)] if at else []) if any(grades) else math.nan


def rows_of(form, y, p, weights):
    """`p` holds probabilities, and a multilabel cell of -1 is ignored."""
    w = [Fraction(1)] * len(y) if weights is None else [*map(Fraction, weights.tolist())]
    y, p = y.tolist(), p.tolist()
    if form == "labels":
        y = [[None if flag < 0 else flag for flag in flags] for flags in y]
        predicted = [
            [None if flag is None else int(share >= 0.5) for flag, share in zip(*row, strict=True)]
            for row in zip(y, p, strict=True)
        ]
        w = [weight * (set(flags) != {None}) for flags, weight in zip(y, w, strict=True)]
    elif form == "column":
        predicted, p = [int(share >= 0.5) for share in p], [[1 - share, share] for share in p]
    else:
        predicted = [shares.index(max(shares)) for shares in p]
    kept = [i for i, weight in enumerate(w) if weight]
    lists = {"y": y, "predicted": predicted, "p": p, "w": w}
    return SimpleNamespace(form=form, **{k: [v[i] for i in kept] for k, v in lists.items()})


def column_of(rows, *classes):
    """Return the cells of one class, or of several pooled."""
    cells = [
        (y[c] == 1, called[c] == 1, p[c], w)
        if rows.form == "labels"
        else (y == c, called == c, p[c], w)
        for c in classes
        for y, called, p, w in zip(rows.y, rows.predicted, rows.p, rows.w, strict=True)
        if rows.form != "labels" or y[c] is not None
    ]
    names = "positive", "called", "p", "w"
    return SimpleNamespace(**{name: [cell[i] for cell in cells] for i, name in enumerate(names)})


def or_nan(function, *arguments):
    try:
        return float(function(*arguments))
    except ZeroDivisionError:
        return math.nan


def value(name, form, y, p, weights=None):
    head, at, digits = name.partition("@")
    stem, _, average = head.rpartition("_")
    stem, average = (stem, average) if average in ("macro", "micro", "weighted") else (head, None)
    key, numbers, rows = stem + at, [Fraction(digits)] if at else [], rows_of(form, y, p, weights)
    if key in OF_A_LIST and form == "classes":
        lists = zip(rows.y, map(np.array, rows.p), strict=True)
        each = [of_list(name, np.arange(len(scores)) == true, scores) for true, scores in lists]
        return float(mean(map(Fraction, each), rows.w))
    if key in OF_A_LIST:
        return float(of_list(name, y, p))
    if key in OF_ROWS and not (key in OF_A_COLUMN and form == "labels"):
        return or_nan(OF_ROWS[key], rows, *numbers)

    def of(*classes):
        column = column_of(rows, *classes)
        if key in OF_A_COLUMN:
            return or_nan(OF_A_COLUMN[key], column, *numbers)
        return or_nan(OF_OUTCOMES[key], *outcomes(column), *numbers)

    classes = range(len(rows.p[0]))
    two = form != "labels" and len(classes) == 2
    if (two and average is None) or (form == "column" and key in OF_A_COLUMN):
        return of(1)
    if key in OF_OUTCOMES and form != "labels":
        classes = {*rows.y, *rows.predicted}
    if average == "micro":
        return of(*classes)
    values = {c: found for c in classes if not math.isnan(found := of(c))}
    support = [sum(outcomes(column_of(rows, c))[::2]) for c in values]
    return or_nan(mean, values.values(), support if average == "weighted" else [1] * len(values))
