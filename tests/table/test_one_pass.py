"""The sums of a plain column come from one pass. An oracle in plain Python checks each."""

import math

import numpy as np
import pytest

import tpfp
from tpfp._kernels.rows import sigmoid, sigmoid_losses

NAMES = ["accuracy", "error_rate", "f1", "log_loss", "brier", "ece", "ece@4", "calibration_ratio"]


def oracle(y, scores, weights, logits, threshold):
    rows = [*zip(y.tolist(), scores.tolist(), weights.tolist(), strict=True)]
    epsilon = float(np.finfo(np.float64 if scores.itemsize == 8 else np.float32).eps)

    def total(term):
        return math.fsum(weight * term(label, score) for label, score, weight in rows)

    def chance(score):
        return 1 / (1 + math.exp(-score)) if logits else score

    def loss(label, score):
        if logits:
            return math.log1p(math.exp(-score if label else score))
        return -math.log(min(max(score if label else 1 - score, epsilon), 1 - epsilon))

    def ece(bins):
        def gap(at):
            def inside(p):
                return at / bins < p <= (at + 1) / bins or p == at == 0

            return total(lambda label, score: (label - chance(score)) * inside(chance(score)))

        return sum(abs(gap(at)) for at in range(bins))

    weight = total(lambda *_: 1)
    wrong = total(lambda label, score: label != (score >= threshold))
    tp = total(lambda label, score: label and score >= threshold)
    means = weight - wrong, wrong, total(loss), total(lambda y, s: (chance(s) - y) ** 2)
    accuracy, errors, log_loss, brier = (value / weight for value in means)
    ratio = total(lambda _, score: chance(score)) / total(lambda label, _: label)
    f1 = 2 * tp / (2 * tp + wrong)
    values = accuracy, errors, f1, log_loss, brier, ece(15) / weight, ece(4) / weight, ratio
    return dict(zip(NAMES, values, strict=True))


@pytest.mark.parametrize("seed", range(24))
@pytest.mark.parametrize("path", ["default", "hashed"])
def test_every_sum_equals_the_oracle(use_path, path, seed):
    use_path(path)
    rng = np.random.default_rng(seed)
    size, logits = rng.choice([2, 31, 512, 513, 1300]), seed % 2 == 1
    y = np.append(1, rng.integers(0, 2, size - 1))
    scores = rng.normal(0, 6, size) if logits else rng.random(size) ** 3
    scores[::7] = rng.choice([0, 0.5, 1], len(scores[::7]))
    scores = scores.astype(rng.choice(["f2", "f4", "f8"]))
    weights = rng.lognormal(0, 2, size) if seed % 3 == 0 else None
    threshold = 0.3 if seed % 4 == 0 else None
    labels = [y, y == 1, y.astype(np.uint8), 2 * y - 1, y.astype(np.float32)][seed % 5]
    options = {"sample_weight": weights, "logits": logits, "threshold": threshold}
    cut = threshold or (0 if logits else 0.5)
    expected = oracle(y, scores, np.ones(size) if weights is None else weights, logits, cut)
    assert tpfp.measure(labels, scores, NAMES, **options) == pytest.approx(expected, rel=1e-12)
    for name in NAMES:
        found = tpfp.measure(labels, scores, name, **options)
        assert found == pytest.approx(expected[name], rel=1e-12)


@pytest.mark.parametrize("names", ["brier", "accuracy", "mse", ["roc_auc", "log_loss"]])
@pytest.mark.parametrize("path", ["default", "hashed"])
def test_a_missing_score_is_named_wherever_it_lies(use_path, path, names):
    use_path(path)
    for row in (0, 511, 512, 1199):
        scores = np.full(1200, 0.25)
        scores[row] = np.nan
        with pytest.raises(ValueError, match=f"1 missing value.*row {row}"):
            tpfp.measure(np.arange(1200) % 2, scores, names)


@pytest.mark.parametrize("row", [0, 700, 1199])
def test_a_bad_label_or_score_is_named_wherever_it_lies(row):
    y, scores = np.arange(1200) % 2, np.full(1200, 0.25)
    for label in (2, -1, 1 << 40):
        with pytest.raises(ValueError, match="is multiclass"):
            tpfp.measure(np.where(np.arange(1200) == row, label, y), scores, "brier")
    scores[row] = 1.5
    for name in ("accuracy", "log_loss", "ece"):
        with pytest.raises(ValueError, match=r"holds 1\.5"):
            tpfp.measure(y, scores, name)
    scores[row] = 1e200
    with pytest.raises(ValueError, match="within 1e150"):
        tpfp.measure(y, scores, "mae")


def test_the_label_0_can_be_the_positive_one():
    assert tpfp.measure(np.array([0, 1]), np.array([0.75, 0.25]), "brier", pos_label=0) == 0.0625


def test_a_constant_probability_does_not_pile_up_rounding():
    y, scores = np.zeros(300_000, np.int64), np.full(300_000, 0.1)
    expected = {"ece": 0.1, "brier": 0.1**2, "log_loss": -math.log(0.9)}
    assert tpfp.measure(y, scores, [*expected]) == pytest.approx(expected, rel=2e-13, abs=0)


def test_the_sigmoid_and_its_loss_keep_their_digits_at_any_size():
    sizes = np.concatenate([np.geomspace(1e-300, 700, 4000), np.linspace(0, 40, 4001)])
    logits = np.concatenate([sizes, -sizes])
    assert sigmoid(logits) == pytest.approx(1 / (1 + np.exp(-logits)), rel=5e-14, abs=0)
    losses = sigmoid_losses(np.zeros(len(logits), np.bool_), logits)
    assert losses == pytest.approx(np.logaddexp(0, logits), rel=5e-14, abs=0)
    assert sigmoid(np.array([-np.inf, 0, np.inf])).tolist() == [0, 0.5, 1]
    assert tpfp.measure([0, 1], [-np.inf, np.inf], "log_loss", logits=True) == 0
    assert tpfp.measure([1, 1], [-np.inf, np.inf], "log_loss", logits=True) == math.inf


def test_the_log_keeps_its_digits_at_any_size():
    for p in [*np.geomspace(1e-15, 0.5, 200), *(1 - np.geomspace(1e-15, 0.5, 200))]:
        assert tpfp.measure([1], [p], "log_loss") == pytest.approx(-math.log(p), rel=1e-15, abs=0)
