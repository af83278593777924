"""Intervals from batches, against those of the same rows in memory."""

import warnings

import numpy as np
import pytest

import tpfp
from tpfp._inference.streamed import ExtremeWeightsError, StreamedEstimates
from tpfp._runtime import sizes

# Their methods draw nothing, so both routes give one interval.
OF_SCORES = ["roc_auc", "average_precision", "gini", "log_loss", "brier", "accuracy", "mean"]
OF_SCORES += ["recall", "precision_per_class", "fpr"]
OF_CELLS = ["f1", "mcc", "kappa", "balanced_accuracy", "f1_macro"]  # unless they are weighted
DRAWN = ["ks", "pr_auc", "recall_at_fpr@0.1", "miscalibration", "ece", "perplexity"]
DRAWN += ["normalized_entropy", "calibration_ratio", "rmse", "r2"]


def rows_of(n, groups=5, prevalence=0.2, seed=0):
    """Ties, and groups of very different sizes, of which some lack a class."""
    rng = np.random.default_rng(seed)
    y = (rng.random(n) < prevalence).astype(int)
    score = 1 / (1 + np.exp(1.5 - 1.5 * y - rng.standard_normal(n)))
    score[::3] = score[::3].round(1).clip(0.05, 0.95)
    return y, score, np.minimum(rng.geometric(0.55, n), groups)


def streamed(metrics, y, score, sample_weight=None, group=None, passes=None, **options):
    """The rows are sorted by class, so that most batches lack one."""
    job = StreamedEstimates(metrics, grouped=group is not None, **options)
    order = np.arange(len(score)) if y is None else np.argsort(y, kind="stable")
    made = 0
    while not job.done:
        for at in np.array_split(order, 7):
            job.update(*(c if c is None else c[at] for c in (y, score, sample_weight, group)))
        job.finish()
        made += 1
    assert passes in (None, made)
    return job


def with_warnings(function, *arguments, **options):
    with warnings.catch_warnings(record=True, action="always") as caught:
        return function(*arguments, **options), {str(one.message) for one in caught}


def assert_same_intervals(metrics, y, score, group, weight=None, **options):
    job = streamed(metrics, y, score, weight, **options)
    assert job.names() == [*with_warnings(tpfp.measure, y, score, metrics, **options)[0]]
    for name in job.names():
        ours, said = with_warnings(job.interval, name)
        wanted, to_say = with_warnings(
            tpfp.interval, y, score, metric=name, sample_weight=weight, **options
        )
        assert (name, ours.method, said) == (name, wanted.method, to_say)
        both = [[one.value, one.low, one.high, one.std_error] for one in (ours, wanted)]
        np.testing.assert_allclose(*both, rtol=1e-9, atol=1e-12, err_msg=name)

    job = streamed(metrics, y, score, weight, group, **options)
    ours, said = with_warnings(job.by_group)
    options |= {"metrics": metrics, "level": 0.95, "sample_weight": weight}
    wanted, to_say = with_warnings(tpfp.by_group, y, score, group, **options)
    assert said == to_say
    for name, column in wanted.to_dict().items():
        if name != "positives":
            np.testing.assert_allclose(ours.to_dict()[name], column, 1e-9, 1e-12, err_msg=name)


@pytest.mark.parametrize("stacked_rows", [0, 4096])
@pytest.mark.parametrize(("n", "prevalence"), [(600, 0.2), (60, 0.1), (300, 0.95), (30, 0)])
def test_unweighted_rows_lose_nothing(n, prevalence, stacked_rows, monkeypatch):
    monkeypatch.setattr(sizes, "STACKED_GROUP_ROWS", stacked_rows)
    assert_same_intervals(OF_SCORES + OF_CELLS, *rows_of(n, 8, prevalence))


def test_a_weight_for_each_class_loses_nothing():
    y, score, group = rows_of(600, 8)
    assert_same_intervals(OF_SCORES, y, score, group, np.where(y, 0.5, 7.0))


def test_a_mean_is_exact_for_any_weights():
    y, score, group = rows_of(600, 8)
    weight = np.random.default_rng(1).lognormal(0, 2, len(y))
    assert_same_intervals(["log_loss", "brier", "mean"], y, score, group, weight)
    assert_same_intervals(["mae", "mse"], score[::-1] + 1e9, score + 1e9, group, weight)
    assert_same_intervals(["mean_loss"], None, score, group, weight)


def test_options_reach_every_pass():
    y, score, group = rows_of(300)
    labels = np.array(["ham", "spam"], object)[y]
    options = {"pos_label": "ham", "logits": True, "threshold": 1}
    assert_same_intervals(
        ["log_loss", "f1_per_class", "roc_auc"], labels, 4 * score, group, **options
    )


def test_predicted_classes_take_one_pass():
    rng = np.random.default_rng(0)
    true, other = np.array([*"abcd"], object)[rng.integers(0, [[4], [3]], (2, 500))]
    predicted = np.where(rng.random(500) < 0.6, true, other)
    metrics = ["accuracy", "f1_macro", "recall_per_class", "mcc", "iou_weighted"]
    assert_same_intervals(metrics, true, predicted, rows_of(500, 8)[2], exclude_classes=["b"])
    streamed(metrics, true, predicted, rng.random(500), passes=1)


def test_many_classes_are_left_out_in_blocks():
    rng = np.random.default_rng(0)
    true = rng.integers(0, 150, 6000)
    predicted = np.where(rng.random(6000) < 0.5, true, rng.integers(0, 150, 6000))
    ours = streamed(["f1_macro"], true, predicted, passes=2).interval("f1_macro")
    wanted = tpfp.interval(true, predicted, metric="f1_macro")
    assert ours.value == wanted.value
    assert ours.std_error == pytest.approx(wanted.std_error, rel=0.15)


@pytest.mark.parametrize("weighted", [False, True])
def test_other_intervals_agree_within_their_noise(weighted, monkeypatch):
    monkeypatch.setattr("tpfp._inference.options._MOST_RESAMPLES", 150)
    y, score, group = rows_of(6000, 2)
    weight = np.random.default_rng(1).lognormal(0, 1, len(y)) if weighted else None
    metrics = DRAWN + (OF_SCORES + OF_CELLS) * weighted
    ours = streamed(metrics, y, score, weight, group).by_group().to_dict()
    wanted = tpfp.by_group(y, score, group, metrics=metrics, level=0.95, sample_weight=weight)
    for name in wanted.metrics:
        assert ours[name] == pytest.approx(wanted[name], rel=1e-11)
        widths = (one[f"{name}_high"] - one[f"{name}_low"] for one in (ours, wanted.to_dict()))
        assert next(widths) == pytest.approx(next(widths), rel=0.25), name


@pytest.mark.filterwarnings("ignore::tpfp.UndefinedMetricWarning")
def test_the_level_holds_with_skewed_weights_and_rare_positives():
    """Each group is a sample. Collapsing unequal weights is what could cost coverage."""
    y, score, _ = rows_of(400_000, prevalence=0.05)
    weight = np.random.default_rng(1).lognormal(0, 1, len(y))
    metrics = ["roc_auc", "average_precision", "recall", "f1", "log_loss", "eer"]
    truth = tpfp.measure(y, score, metrics, sample_weight=weight)
    found = streamed(metrics, y, score, weight, np.arange(len(y)) % 400).by_group().to_dict()
    for name, value in truth.items():
        covered = (found[f"{name}_low"] <= value) & (value <= found[f"{name}_high"])
        assert 0.91 < covered.mean() < 0.995, name


def test_common_positives_take_a_third_pass(monkeypatch):
    monkeypatch.setattr(sizes, "BUFFER_ROWS", 0)
    monkeypatch.setattr(sizes, "BATCH_ROWS", 0)
    y, score, _ = rows_of(900, prevalence=0.9)
    job = streamed(["roc_auc", "log_loss"], y, score, passes=3)
    for name in job.names():
        assert job.interval(name).low == pytest.approx(tpfp.interval(y, score, metric=name).low)


def test_weights_whose_squares_vanish_are_refused():
    y, score, _ = rows_of(50)
    with pytest.raises(ExtremeWeightsError):
        streamed(["roc_auc"], y, score, np.full(50, 1e-200))
