"""The plain NumPy way: argsort, then cumsum. It is the yardstick, and it checks the answers."""

import numpy as np

from .scenarios import GROUP_ROWS, LIST_ROWS


def _counts(y, score, weight):
    order = np.argsort(score)[::-1]
    y, score = y[order], score[order]
    weight = 1 if weight is None else weight[order]
    last = np.append(score[1:] != score[:-1], True)
    return score[last], np.cumsum(y * weight)[last], np.cumsum((1 - y) * weight)[last]


def roc_auc_score(y, score, sample_weight=None):
    _, tp, fp = _counts(y, score, sample_weight)
    return np.trapezoid(np.append(0, tp / tp[-1]), np.append(0, fp / fp[-1]))


def average_precision_score(y, score, sample_weight=None):
    _, tp, fp = _counts(y, score, sample_weight)
    return (np.diff(tp, prepend=0) * (tp / (tp + fp))).sum() / tp[-1]


def precision_recall_curve(y, score, sample_weight=None):
    thresholds, tp, fp = (column[::-1] for column in _counts(y, score, sample_weight))
    return np.append(tp / (tp + fp), 1), np.append(tp / tp[0], 0), thresholds


def roc_curve(y, score, sample_weight=None):
    thresholds, tp, fp = _counts(y, score, sample_weight)
    bends = np.r_[True, (np.diff(tp, 2) != 0) | (np.diff(fp, 2) != 0), True]
    rates = (np.append(0, counts[bends] / counts[-1]) for counts in (fp, tp))
    return *rates, np.append(np.inf, thresholds[bends])


def confusion_matrix(y, predicted, sample_weight=None):
    return np.bincount(2 * y + predicted, sample_weight, 4).reshape(2, 2)


def accuracy_score(y, predicted, sample_weight=None):
    return np.average(y == predicted, weights=sample_weight)


def f1_score(y, predicted, sample_weight=None):
    (_, fp), (fn, tp) = confusion_matrix(y, predicted, sample_weight)
    return 2 * tp / (2 * tp + fp + fn)


epoch_auc = running_auc = bootstrap_auc = gate_of_slices = roc_auc_score
f1_interval = f1_score


def _by_class(y, logits):
    """Return each class's TP, and its FP and FN together, for the classes in use."""
    top, size = logits.argmax(axis=1), logits.shape[1]
    tp = np.bincount(y[top == y], minlength=size)
    wrong = np.bincount(np.append(y, top), minlength=size) - 2 * tp
    return tp[tp + wrong > 0], wrong[tp + wrong > 0]


def step_metrics(y, logits, sample_weight=None):
    (tp, wrong), own = _by_class(y, logits), logits[np.arange(len(y)), y]
    ranks = (logits > own[:, None]).sum(axis=1)
    losses = np.log(np.exp(logits).sum(axis=1, dtype=float)) - own
    return tp.sum() / len(y), np.mean(ranks < 5), np.mean(2 * tp / (2 * tp + wrong)), losses.mean()


def mean_iou(y, logits, sample_weight=None):
    tp, wrong = _by_class(y, logits)
    return np.mean(tp / (tp + wrong))


def gain_over_reversed(y, score, sample_weight=None):
    return roc_auc_score(y, score) - roc_auc_score(y, score[::-1])


def mean_group_auc(y, score, sample_weight=None):
    count = len(y) // GROUP_ROWS
    return np.mean([roc_auc_score(y[i::count], score[i::count]) for i in range(count)])


def ndcg_of_one_list(y, score, sample_weight=None, k=None):
    _, tp, fp = (np.append(0, column) for column in _counts(y, score, None))
    gains = np.repeat(np.diff(tp) / np.diff(tp + fp), np.diff(tp + fp))[:k]
    discounts = 1 / np.log2(np.arange(len(gains)) + 2)
    return gains @ discounts / discounts[: tp[-1]].sum()


def ndcg_of_queries(y, score, sample_weight=None):
    lists = (a[: len(a) // LIST_ROWS * LIST_ROWS].reshape(-1, LIST_ROWS) for a in (y, score))
    return np.mean([ndcg_of_one_list(*one, k=10) for one in zip(*lists, strict=True)])


def _by_bin(y, score):
    bins = np.linspace(0, 1, 16)[1:-1].searchsorted(score)
    rows = np.bincount(bins)
    return *(np.bincount(bins, values)[rows > 0] for values in (y, score)), rows[rows > 0]


def reliability(y, score, sample_weight=None):
    positives, predicted, rows = _by_bin(y, score)
    return positives / rows, predicted / rows


def calibration_errors(y, score, sample_weight=None):
    from sklearn.isotonic import IsotonicRegression

    positives, predicted, _ = _by_bin(y, score := score.astype(float))
    fitted = IsotonicRegression().fit_transform(score, y)
    return abs(positives - predicted).sum() / len(y), np.mean((score - y) ** 2 - (fitted - y) ** 2)
