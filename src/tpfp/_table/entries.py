"""Every metric that has a name. docs/adding-a-metric.md says how to add one."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

from tpfp._counts import agreement, calibration, decisions, interpolated, ranked, rates, stacked
from tpfp._counts.class_areas import AVERAGE_PRECISION, ROC_AUC
from tpfp._counts.summaries import Confusion, Lists, Sums, Thresholds, Totals
from tpfp._counts.undefined import NO_POSITIVES, ONE_CLASS
from tpfp._inputs.options import read_count, read_number
from tpfp._inputs.shapes import Form
from tpfp._kernels.resample import bootstrap
from tpfp._table import functions
from tpfp._table.entry import Entry

HIGHER, LOWER = True, False
SHARE, SIGNED, POSITIVE = (0.0, 1.0), (-1.0, 1.0), (0.0, math.inf)
SINGLE_LABEL: tuple[Form, ...] = ("column", "classes")

_share = partial(read_number, low=0, high=1)
_count = partial(read_count, least=1)


def _above_zero(name: str, given: float) -> float:
    if not _share(name, given):
        raise ValueError(f"{name} must be above 0, or there is no area to measure.")
    return float(given)


def _of_order(
    name: str,
    function: Callable[..., float],
    of_stack: Callable[..., Any] | None = None,
    **fields: Any,
) -> Entry:
    either = stacked.or_stacked(function, of_stack)
    usual = Entry(name, Thresholds(), either, HIGHER, SHARE, "", ONE_CLASS)
    return usual._replace(classes="macro by default", **fields)


def _of_rate(name: str, rate: rates.Rate, about: str, better: bool | None = HIGHER) -> Entry:
    cause = f"the class is {rate.undefined_when}"
    return Entry(name, Confusion(), rate, better, SHARE, about, cause, None, "need an average")


def _of_list(name: str, function: Callable[..., Any], about: str) -> Entry:
    number, cause = _count if "@" in name else None, ranked.NOTHING_RELEVANT
    entry = Entry(name, Lists(), function, HIGHER, SHARE, about, cause, number)
    return entry._replace(forms=("column",), graded=True)


def _of_bins(name: str, about: str) -> Entry:
    gaps = Sums(functions.gaps_by_confidence, ("confidence", "positive", "rank"))
    number = calibration.read_bins if "@" in name else None
    return Entry(name, gaps, functions.calibration_error, LOWER, SHARE, about, number=number)


ENTRIES = [
    _of_order(
        "roc_auc",
        function=ROC_AUC.of_points,
        area=ROC_AUC,
        delong=True,
        stratified=bootstrap.ROC_AUC,
        about="The chance that a positive outscores a negative, a tie counting half",
    ),
    _of_order(
        "average_precision",
        function=AVERAGE_PRECISION.of_points,
        area=AVERAGE_PRECISION,
        stratified=bootstrap.AVERAGE_PRECISION,
        about="The mean precision at the positives' scores",
        undefined_when=NO_POSITIVES,
    ),
    _of_order(
        "pr_auc",
        function=interpolated.pr_auc,
        of_stack=stacked.pr_auc,
        about="The area under the interpolated precision-recall curve",
        undefined_when=NO_POSITIVES,
    ),
    _of_order(
        "ks", function=decisions.ks, of_stack=stacked.ks, about="The widest gap between TPR and FPR"
    ),
    _of_order(
        "partial_auc@0.1",
        function=interpolated.standardized_partial_auc,
        of_stack=stacked.standardized_partial_auc,
        number=_above_zero,
        range=(-math.inf, 1.0),
        about="The ROC AUC up to this FPR, scaled so that chance is 0.5",
    ),
    _of_order(
        "recall_at_fpr@0.01",
        function=decisions.recall_at_fpr,
        of_stack=stacked.recall_at_fpr,
        stratified=bootstrap.RECALL,
        number=_share,
        about="The highest recall within this FPR",
    ),
    _of_order(
        "recall_at_precision@0.9",
        function=decisions.recall_at_precision,
        of_stack=stacked.recall_at_precision,
        number=_share,
        about="The highest recall with at least this precision; 0 if none reaches it",
        undefined_when=NO_POSITIVES,
    ),
    Entry(
        "accuracy",
        Sums(functions.right, ("predicted",)),
        Totals.mean,
        HIGHER,
        SHARE,
        "The share of rows predicted right; a multilabel row needs all its labels right",
    ),
    Entry(
        "error_rate",
        Sums(functions.wrong, ("predicted",)),
        Totals.mean,
        LOWER,
        SHARE,
        "The share of rows predicted wrong",
    ),
    Entry(
        "accuracy@5",
        Sums(functions.in_top, ("rank",)),
        Totals.mean,
        HIGHER,
        SHARE,
        "The share of rows whose class is among this many best; the first of equals ranks higher",
        number=_count,
        forms=("classes",),
    ),
    Entry(
        "balanced_accuracy",
        Confusion(),
        lambda summary: agreement.mean_recall(summary.outcomes),
        HIGHER,
        SHARE,
        "The mean recall of the classes in y_true",
        over_classes=True,
        forms=SINGLE_LABEL,
    ),
    _of_rate("precision", rates.PRECISION, "TP / (TP + FP)"),
    _of_rate("recall", rates.RECALL, "TP / (TP + FN)"),
    _of_rate("specificity", rates.SPECIFICITY, "TN / (TN + FP)"),
    _of_rate("fpr", rates.FPR, "FP / (FP + TN)", LOWER),
    _of_rate("f1", rates.F1, "The harmonic mean of precision and recall"),
    _of_rate("fbeta@2", rates.F1, "The F-score in which recall counts this many times")._replace(
        function=lambda outcomes, beta: rates.fbeta_rate(beta)(outcomes),
        number=partial(read_number, low=0),
    ),
    _of_rate("iou", rates.JACCARD, "TP / (TP + FP + FN): the intersection over the union"),
    _of_rate("dice", rates.F1, "2 TP / (2 TP + FP + FN): F1, as segmentation calls it"),
    _of_rate("positive_rate", rates.POSITIVE_RATE, "The share of rows predicted positive", None),
    Entry(
        "mcc",
        Confusion(),
        lambda summary: agreement.matthews(summary.outcomes),
        HIGHER,
        SIGNED,
        "Matthews' correlation of the true and the predicted labels",
        agreement.ALL_ONE_CLASS,
        forms=SINGLE_LABEL,
    ),
    Entry(
        "kappa",
        Confusion(),
        lambda summary: agreement.plain_kappa(summary.outcomes),
        HIGHER,
        SIGNED,
        "Cohen's agreement beyond chance",
        "only one label is in use",
        forms=SINGLE_LABEL,
    ),
    Entry(
        "log_loss",
        Sums(functions.log_losses, ("log_loss",)),
        Totals.mean,
        LOWER,
        POSITIVE,
        "The mean of minus the log of the true class's probability",
    ),
    Entry(
        "brier",
        Sums(functions.squared_errors, ("squared_error",)),
        Totals.mean,
        LOWER,
        (0.0, 2.0),
        "The mean squared error of the probabilities; at most 1 for two classes",
    ),
    Entry(
        "perplexity",
        Sums(functions.log_losses, ("log_loss",)),
        functions.perplexity,
        LOWER,
        (1.0, math.inf),
        "The exponential of the log loss",
    ),
    Entry(
        "normalized_entropy",
        Sums(functions.log_losses_by_class, ("log_loss",)),
        functions.normalized_entropy,
        LOWER,
        POSITIVE,
        "The log loss over that of always predicting the base rate",
        ONE_CLASS,
        forms=SINGLE_LABEL,
    ),
    _of_bins("ece", "The mean gap between probability and outcome, over 15 bins of equal width"),
    _of_bins("ece@10", "The expected calibration error with this many bins"),
    Entry(
        "miscalibration",
        Thresholds(),
        functions.miscalibration,
        LOWER,
        (0.0, 2.0),
        "The part of the Brier score that isotonic recalibration would save",
        of_probabilities=True,
    ),
    _of_list("ndcg", ranked.ndcg, "A list's discounted relevance, over that of its best order"),
    _of_list("ndcg@10", ranked.ndcg, "The NDCG of this many top rows"),
    _of_list("ndcg_exp@10", ranked.ndcg_exp, "The NDCG of this many top rows, with gain 2^rel - 1"),
    _of_list("mrr", ranked.reciprocal_rank, "One over the rank of the first relevant row"),
    _of_list(
        "precision@10", ranked.precision, "The share of this many top places that is relevant"
    ),
    _of_list("recall@10", ranked.recall, "The share of the relevant rows in this many top places"),
    _of_list("hit@10", ranked.hit, "1 if one of this many top rows is relevant, otherwise 0"),
]
