"""Seeded inputs of the kinds that break metric libraries."""

import numpy as np
import pytest


def _any_bits(dtype):
    def draw(rng, n):
        values = np.frombuffer(rng.bytes(n * np.dtype(dtype).itemsize), dtype).copy()
        if values.dtype.kind == "f":
            values[np.isnan(values)] = np.inf
        return values

    return draw


def _edges(dtype):
    if np.dtype(dtype).kind == "f":
        info = np.finfo(dtype)
        sizes = np.array([0, info.smallest_subnormal, info.tiny, 1, 2, info.max, np.inf], dtype)
        values = np.concatenate([sizes, -sizes])
    else:
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        values = np.array([low, low + 1, 0, 1, high // 2, high // 2 + 1, high - 1, high], dtype)
    return lambda rng, n: rng.choice(values, n)


DTYPES = ["f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8"]
SCORES = {
    "smooth": lambda rng, n: rng.random(n),
    "logits": lambda rng, n: rng.standard_normal(n).astype("f4"),
    "rounded": lambda rng, n: rng.standard_normal(n).round(1),
    "constant": lambda rng, n: np.full(n, 0.25, "f4"),
    "ascending": lambda rng, n: np.arange(n) - n / 2,
    "descending": lambda rng, n: np.arange(n, 0, -1, "f4"),
    "saturated": lambda rng, n: (rng.standard_normal(n) + 0.5).clip(0, 1).astype("f4"),
    "mostly one value": lambda rng, n: np.where(rng.random(n) < 0.9, 0.5, rng.random(n)),
    "clusters": lambda rng, n: rng.integers(-2, 3, n) + 1e-13 * rng.random(n),
    "nested clusters": lambda rng, n: 1 + rng.random(n) * 2.0 ** (-12 * rng.integers(0, 5, n)),
    "outliers": lambda rng, n: np.where(rng.random(n) < 0.02, -1e300, 1 + 1e-9 * rng.random(n)),
    "neighbouring big integers": lambda rng, n: 2**62 + rng.integers(0, n, n),
    "highest keys": lambda rng, n: -(2**63) + rng.integers(0, 3, n),
    "lowest keys": lambda rng, n: 2**63 - 1 - rng.integers(0, 3, n),
    "bool": lambda rng, n: rng.random(n) < 0.5,
    **{f"any {dtype}": _any_bits(dtype) for dtype in DTYPES},
    **{f"edges of {dtype}": _edges(dtype) for dtype in DTYPES},
}
WEIGHTS = {
    "unweighted": lambda rng, n: None,
    "uniform": lambda rng, n: rng.random(n),
    "whole with zeros": lambda rng, n: np.r_[1, 1, rng.integers(0, 4, n - 2)],
    "huge": lambda rng, n: (rng.random(n) + 0.1) * 1e200,
    "tiny": lambda rng, n: (rng.random(n) + 0.1) * 1e-200,
    "mixed sizes": lambda rng, n: 10.0 ** rng.uniform(-15, 15, n),
}


def sample(scores="rounded", weights="unweighted", n=60, seed=0):
    """Return labels with both classes, scores and weights."""
    rng = np.random.default_rng(seed)
    y = np.r_[0, 1, rng.random(n - 2) < 0.4]
    return y, SCORES[scores](rng, n), WEIGHTS[weights](rng, n)


def close(expected):
    """Match to 1e-12 of the value itself, however small it is."""
    return pytest.approx(np.array(expected, float), rel=1e-12, abs=0, nan_ok=True)
