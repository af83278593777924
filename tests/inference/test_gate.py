"""What the gate fails besides a plain loss, its margins, and what it says it could not test."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit, logit, softmax

import tpfp

RNG = np.random.default_rng(22)
ROWS = 3000
Y = (RNG.random(ROWS) < 0.3).astype(int)
OLD = expit(2 * (2 * Y + RNG.standard_normal(ROWS)) - 2.85)  # calibrated
SHIFTED = expit(logit(OLD) + 1)
NOISY = expit(logit(OLD) + RNG.normal(0, 0.05, ROWS))
AT = np.arange(ROWS)
SITE = np.array(["a", "b", "c"])[AT % 3]


def find(gate, metric, label=None):
    (at,) = np.flatnonzero((gate.metric == metric) & (gate.label == label))
    return {name: column[at] for name, column in gate.to_dict().items()}


def failures(gate):
    return {*zip(gate.metric[gate.failed], gate.label[gate.failed], strict=True)}


@pytest.mark.parametrize("metric", ["precision", "mcc"])
@pytest.mark.parametrize("cluster", [None, SITE])
def test_a_slice_where_the_new_model_stops_alerting_fails(metric, cluster):
    new = np.where(SITE == "b", 0.1, OLD)
    gate = tpfp.check(Y, new, OLD, metrics=metric, by={"site": SITE}, margin=0.9, cluster=cluster)
    assert failures(gate) == {(metric, "b")}
    assert f"{metric} in site=b was 0." in gate.summary
    assert "If that is meant, name the metrics" in gate.summary


@pytest.mark.parametrize(("label", "alerts"), [(1, 2), (0, 200)])
def test_losing_two_alerts_or_only_false_ones_is_named_but_passes(label, alerts):
    rows = np.flatnonzero(label == Y)[:alerts]
    small = np.isin(AT, rows)
    old, new = (np.where(small, score, OLD) for score in (0.9, 0.1))
    gate = tpfp.check(Y, new, old, metrics="precision", by={"small": small}, margin=0.1)
    assert gate.passed
    assert "1 check could not have failed: small=True (precision)." in gate.summary


@pytest.mark.parametrize(("alerts", "passed"), [(2, True), (50, False)])
def test_lost_alerts_are_counted_between_words_and_scores(alerts, passed):
    words = np.array(["no", "yes"], object)
    old = np.where(AT < 100, 0.9 * (alerts > AT), OLD)
    y = np.where(AT < 2, 1, Y)
    new = words[1 * ((old > 0.5) & (AT >= 100))]
    options = {"metrics": "precision", "pos_label": "yes", "margin": 0.1}
    assert tpfp.check(words[y], new, old, by=AT < 100, **options).passed == passed


def test_a_metric_that_only_the_new_model_has_fails_no_slice():
    old = np.where(SITE == "b", 0.1, OLD)
    assert tpfp.check(Y, OLD, old, metrics="precision", by=SITE, margin=0.1).passed


def test_the_old_model_decides_the_default_metrics():
    gate = tpfp.check(Y, np.r_[1.0000001, OLD[1:]], OLD, by=SITE, margin={"log_loss": 9})
    assert failures(gate) == {("log_loss", None)}
    assert gate.old[0] == pytest.approx(tpfp.log_loss(Y, OLD))
    assert "does not give probabilities" in gate.summary
    assert "metrics=['average_precision', 'roc_auc']" in gate.summary
    assert tpfp.check(Y, 100 * OLD, OLD, metrics=["average_precision", "roc_auc"]).passed
    assert tpfp.check(Y, OLD, 100 * OLD).passed
    labels = tpfp.check(Y, (OLD >= 0.5) * 1, OLD)
    assert {*labels.metric[labels.failed]} == {"roc_auc", "average_precision", "log_loss"}


def test_missing_predictions_get_mcnemars_test():
    new = np.where(AT < 40, np.nan, OLD)
    old = np.where((AT >= 30) & (AT < 45), np.nan, OLD)
    y = np.where(AT < 3, np.nan, Y)  # these rows would not count in any case
    gate = tpfp.check(y, new, old, metrics="roc_auc", nan_policy="omit")
    found = find(gate, "coverage")
    rows = ROWS - 3 - 10
    assert (found["rows"], gate.dropped_rows, gate.rows[1]) == (rows, 45, ROWS - 45)
    assert [found["old"], found["new"]] == pytest.approx([1 - 5 / rows, 1 - 27 / rows])
    assert found["p_value"] == pytest.approx(2 * stats.binom.cdf(5, 32, 0.5))
    assert gate.summary.endswith("as the new model lacks predictions. Left out 45 rows.")


def test_few_tolerated_or_shared_gaps_pass():
    def gaps(count):
        return np.where(count > AT, np.nan, OLD)

    assert tpfp.check(Y, gaps(2), OLD, nan_policy="omit").passed
    assert tpfp.check(Y, gaps(30), OLD, nan_policy="omit", margin={"coverage": "2%"}).passed
    for new, old in [(OLD, gaps(500)), (gaps(500), gaps(500))]:
        gate = tpfp.check(Y, new, old, nan_policy="omit")
        assert (gate.passed, "coverage" in gate.metric, gate.dropped_rows) == (True, False, 500)


SHARES = softmax(RNG.normal(2 * np.eye(3)[AT % 3]), axis=1)
TAGS = RNG.integers(0, 2, (ROWS, 3))
FORMS = {
    "scores": (Y, OLD, {}),
    "weighted": (Y, OLD, {"sample_weight": RNG.random(ROWS)}),
    "in one cluster": (Y, OLD, {"cluster": AT // 100}),
    "queries": (Y, OLD, {"query": AT // 50}),
    "classes": (AT % 3, SHARES, {}),
    "multilabel": (TAGS, SHARES, {"task": "multilabel"}),
    "words": (SITE, np.roll(SITE, 3).astype(object), {}),
}


@pytest.mark.parametrize(("y", "old", "options"), FORMS.values(), ids=FORMS)
def test_a_slice_without_predictions_fails(y, old, options):
    new = old.copy()
    new[:100] = None
    by = {"first": AT < 100}
    gate = tpfp.check(y, new, old, by=by, margin=0.1, nan_policy="omit", **options)
    assert failures(gate) == {("coverage", True)}
    assert (gate.rows[0], gate.old[0], gate.new[0], gate.dropped_rows) == (100, 1, 0, 100)


def test_infinite_losses():
    logits = logit(OLD)
    sure = np.r_[np.inf * (1 - 2 * Y[0]), logits[1:]]
    options = {"metrics": "log_loss", "logits": True, "margin": "1%"}
    both = tpfp.check(Y, sure, sure, **options)
    assert both.summary == "Failed 1 of 1 check: log_loss overall is infinite for both models."
    assert tpfp.check(Y, sure, logits, **options).verdict == "worse"
    assert tpfp.check(Y, logits, sure, strict=True, **options).verdict == "better"


def test_a_relative_margin_is_a_share_of_each_checks_old_value():
    gate = tpfp.check(Y, SHIFTED, OLD, metrics="log_loss", by=SITE, margin="12.5%")
    assert gate.margins == pytest.approx(gate.old / 8)
    for site in "abc":
        own = site == SITE
        rows = Y[own], SHIFTED[own], OLD[own]
        margin = tpfp.log_loss(Y[own], OLD[own]) / 8
        alone = tpfp.check(*rows, metrics="log_loss", margin=margin).p_value[0]
        assert alone * 0.999 <= find(gate, "log_loss", site)["p_value"] <= 4.001 * alone
    loss = 100 * (tpfp.log_loss(Y, SHIFTED) / tpfp.log_loss(Y, OLD) - 1)
    assert tpfp.check(Y, SHIFTED, OLD, margin=f"{loss}%").passed
    assert not tpfp.check(Y, SHIFTED, OLD, margin=f"{loss / 4}%").passed


def test_a_margin_by_metric():
    gate = tpfp.check(Y, SHIFTED, OLD, margin={"roc_auc": 0.5, "log_loss": "1%"})
    margins = dict(zip(gate.metric, gate.margins, strict=True))
    expected = {"roc_auc": 0.5, "log_loss": tpfp.log_loss(Y, OLD) / 100, "average_precision": 0}
    assert (margins, failures(gate)) == (pytest.approx(expected), {("log_loss", None)})
    assert tpfp.check(Y, SHIFTED, OLD, margin={"roc_auc": 0, "default": 0.5}).passed
    assert pickle.loads(pickle.dumps(gate)) == gate


def test_a_margin_for_every_class_or_for_one():
    margin = {"f1/b": 0.2, "f1_per_class": 0.1}
    gate = tpfp.check(SITE, SITE, SITE, metrics=["f1_per_class", "accuracy"], margin=margin)
    margins = dict(zip(gate.metric, gate.margins, strict=True))
    assert margins == {"f1/a": 0.1, "f1/b": 0.2, "f1/c": 0.1, "accuracy": 0}
    with pytest.raises(ValueError, match="margin names recall_per_class"):
        tpfp.check(SITE, SITE, SITE, metrics="f1_per_class", margin={"recall_per_class": 0.1})


@pytest.mark.parametrize("old", [SITE, np.eye(3)[AT % 3]], ids=["labels", "class scores"])
def test_a_class_that_is_no_longer_predicted_fails(old):
    new = np.where((SITE == "c") & (Y == 1), "b", SITE)
    gate = tpfp.check(SITE, new, old, metrics="precision_per_class", by=Y, margin=0.9)
    assert failures(gate) == {("precision/c", 1)}


def test_values_need_no_labels():
    new = np.where(SITE == "b", np.nan, OLD)
    gate = tpfp.check(None, new, OLD, metrics="mean", by=SITE, margin=0.5, nan_policy="omit")
    assert failures(gate) == {("coverage", "b")}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"margin": {"logloss": 1}}, "Did you mean 'log_loss'"),
        ({"margin": {"f1": 1}}, "margin names f1, but the metrics that are checked are"),
        ({"margin": {"log_loss": -1}}, r"margin\['log_loss'\] must be"),
        ({"margin": {3: 1}}, "named by text"),
        *(({"margin": text}, "such as '1%'") for text in ("0.1", "-1%", "nan%", "%", "1,5%")),
        ({"strict": "yes"}, "strict must be True or False"),
    ],
)
def test_a_bad_option_is_refused(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        tpfp.check(Y, OLD, OLD, **options)


def test_strict_fails_what_is_unclear_on_all_rows_only():
    def check(margin, **options):
        return tpfp.check(Y, NOISY, OLD, metrics="roc_auc", by=AT < 200, margin=margin, **options)

    open_loss = -find(check(0), "roc_auc")["low"]
    assert check(open_loss * 0.9).passed
    gate = check(open_loss * 0.9, strict=True)
    assert failures(gate) == {("roc_auc", None)}
    assert "a strict gate must rule out" in gate.summary
    gate = check(open_loss * 1.1, strict=True)
    assert (gate.passed, find(gate, "roc_auc", True)["verdict"]) == (True, "unclear")
    assert tpfp.check(Y, OLD, OLD, strict=True).passed


def test_a_slice_within_one_cluster_is_counted_and_named():
    cluster = np.where(AT < 100, -1, AT // 10)
    new = np.where(AT < 100, 1 - OLD, OLD)
    gate = tpfp.check(Y, new, OLD, by={"lone": AT < 100}, cluster=cluster, margin=0.5)
    assert gate.tested.tolist() == [False] * 3 + [True] * 6
    assert {*gate.verdict[:3]} == {"unclear"}
    assert gate.summary.startswith("Passed 6 of 9 checks")
    assert gate.summary.endswith(
        "3 checks could not have failed: lone=True (roc_auc, average_precision, log_loss)."
    )


def test_a_gate_that_tested_nothing_says_so():
    options = {"metrics": "roc_auc", "cluster": 0 * AT}
    assert tpfp.check(Y, 1 - OLD, OLD, **options).summary.startswith("Tested nothing. 1 check")
    assert "could not be tested" in tpfp.check(Y, 1 - OLD, OLD, strict=True, **options).summary


def test_close_values_print_apart():
    new = OLD + 1e-6 * (1 - 2 * Y) * np.minimum(OLD, 1 - OLD) * 5
    gate = tpfp.check(Y, new, OLD, metrics="log_loss")
    *_, old, _, new = gate.summary.removesuffix(".").split()
    assert float(old) < float(new)
    assert repr(gate).splitlines()[2].split()[3:5] == [old, new]


def test_gates_of_release_0_3_keep_their_outcome():
    """The file holds each gate beside its attributes, and is never regenerated."""
    stored = pickle.loads(Path(__file__).with_name("gates_0.3.0.pickle").read_bytes())
    for gate, attributes in stored.values():
        summary = attributes.pop("summary")
        np.testing.assert_equal(
            {k: np.array(getattr(gate, k)).tolist() for k in attributes}, attributes
        )
        assert (gate.rows, gate.dropped_rows, gate.strict) == (None, None, False)
        assert {*gate.margins} == {gate.margin}
        assert repr(gate).split("\n")[-1].startswith(summary[:7])
        assert pickle.loads(pickle.dumps(gate)) == gate
    assert "site=west (precision)" in stored["lost a slice"][0].summary
