"""Score distributions: the smooth one of a real model, and those that slow a sort down."""

import numpy as np


def _smooth(rng, y):
    return 1 / (1 + np.exp(-rng.standard_normal(len(y)) - y))


def _mostly(value, share):
    return lambda rng, y: np.where(rng.random(len(y)) < share, value, _smooth(rng, y))


def _clusters(count, width):
    def draw(rng, y):
        return rng.choice(_smooth(rng, np.zeros(min(count, len(y)))), len(y)) + width * _smooth(
            rng, y
        )

    return draw


def _outliers(rng, y):
    return np.where(rng.random(len(y)) < 1e-4, 1e30 * rng.standard_normal(len(y)), _smooth(rng, y))


def _strided(rng, y):
    """Every row that a sample with an even or round stride would see is the same."""
    rows = np.arange(len(y))
    return np.where((rows % 8 == 0) | (rows % 5 == 0), 0.5, _smooth(rng, y))


DISTRIBUTIONS = {
    "smooth": _smooth,
    "logits": lambda rng, y: 4 * rng.standard_normal(len(y)) + y,
    "ascending": lambda rng, y: np.sort(_smooth(rng, y)),
    "descending": lambda rng, y: np.sort(_smooth(rng, y))[::-1],
    "constant": lambda rng, y: np.full(len(y), 0.5),
    "rounded": lambda rng, y: _smooth(rng, y).round(2),
    "five decimals": lambda rng, y: _smooth(rng, y).round(5),
    "nearly all one value": _mostly(0.25, 0.99),
    "saturated": lambda rng, y: (3 * _smooth(rng, y) - 1).clip(0, 1),
    "few tight clusters": _clusters(5, 1e-9),
    "many tight clusters": _clusters(2000, 1e-9),
    "tiny tight clusters": _clusters(500_000, 1e-12),
    "near-equal triples": _clusters(3_000_000, 1e-12),
    "nested clusters": lambda rng, y: 1 + rng.random(len(y)) * 0.5 ** rng.integers(0, 50, len(y)),
    "far outliers": _outliers,
    "heavy tails": lambda rng, y: rng.standard_cauchy(len(y)) ** 3,
    "strided": _strided,
    "sawtooth": lambda rng, y: (np.arange(len(y)) % 1024 + _smooth(rng, y)) / 1024,
}
_RARE = {"one positive in 1,000": 1e-3, "one positive in 100,000": 1e-5}
DISTRIBUTIONS |= dict.fromkeys(_RARE, _smooth)


def predictions(rows, distribution="smooth", dtype="float32"):
    """Return int64 labels and their scores, the same on every call."""
    rng = np.random.default_rng(0)
    y = (rng.random(rows) < _RARE.get(distribution, 0.3)).astype(np.int64)
    y[:2] = 0, 1
    return y, DISTRIBUTIONS[distribution](rng, y).astype(dtype)


def class_predictions(rows, classes, dtype):
    """Return labels, and probabilities by class or, for an integer dtype, predicted labels."""
    rng = np.random.default_rng(0)
    y = rng.integers(0, classes, rows)
    if np.dtype(dtype).kind != "f":
        return y, np.where(rng.random(rows) < 0.7, y, rng.integers(0, classes, rows)).astype(dtype)
    proba = rng.random((rows, classes), dtype)
    proba[np.arange(rows), y] += 0.3
    return y, proba / proba.sum(axis=1, keepdims=True)
