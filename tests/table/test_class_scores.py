"""The one pass over class scores, in every dtype and layout, against plain arithmetic."""

import itertools
import math

import numpy as np
import pytest

import tpfp
from tpfp._inputs.options import read_options
from tpfp._inputs.reader import read
from tpfp._inputs.statistics import derive
from tpfp._kernels.rows import write_log_odds
from tpfp._kernels.rows.layout import BFLOAT16, widened

STATISTICS = ["predicted", "rank", "confidence", "log_loss", "squared_error", "order"]


def statistics_of(y, scores, names=STATISTICS, **options):
    batch = derive(read(y, scores, options=read_options({"logits": True} | options)), names)
    return {name: getattr(batch, name) for name in names}


def by_hand(true, row):
    """Return the statistics of a row of finite logits, or minus infinity beside two finite."""

    def log_sum(logits):
        *others, top = sorted(logits)
        return top, math.log1p(math.fsum(math.exp(z - top) for z in others))

    (top, rest), order = log_sum(row), sorted(range(len(row)), key=lambda j: -row[j])
    shares = [math.exp(z - top - rest) for z in row]
    others = shares[:true] + shares[true + 1 :]
    errors = math.fsum([math.fsum(others) ** 2, *(share**2 for share in others)])
    odds = row[0] - sum(log_sum(row[1:]))
    loss = top - row[true] + rest
    return order[0], order.index(true), max(shares), loss, errors / (1 + (len(row) == 2)), odds


def logits(rows, classes, dtype=float):
    """Rows with ties, with signed zeros, far from 0, very sure, and with masked classes."""
    rng = np.random.default_rng(classes)
    z = rng.normal(0, 3, (rows, classes))
    z[::5] = (z[::5] / 4).round()
    z[1::5] += 500
    z[2::5] *= 12
    z[3::5, 3::2] = -np.inf
    y = np.where(rng.random(rows) < 0.5, z.argmax(axis=1), rng.integers(0, classes, rows))
    return y, z.astype(dtype)


def assert_same(first, second):
    for name in first:
        np.testing.assert_array_equal(first[name], second[name], name)


@pytest.mark.parametrize("classes", [2, 3, 21, 64, 333])
@pytest.mark.parametrize(("dtype", "error"), [("f8", 1e-12), ("f4", 1e-6), ("f2", 1e-6)])
def test_the_statistics_of_logits(classes, dtype, error):
    y, z = logits(60, classes, dtype)
    found = statistics_of(y, z)
    found["order"] = found["order"][:, 0].clip(-1e299)
    expected = np.array([*map(by_hand, y, z.tolist())]).T.clip(-1e299)
    for name, values in zip(STATISTICS, expected, strict=True):
        floor = 1e-12 if name == "order" else 1e-300
        assert found[name] == pytest.approx(values, rel=error, abs=floor), name


@pytest.mark.parametrize(("dtype", "error"), [("f8", 1e-12), ("f4", 1e-6)])
@pytest.mark.parametrize("tail", [-11.0, -22.0, -33.0])
def test_a_long_even_tail_is_not_rounded_away(dtype, error, tail):
    z = np.r_[0.0, 0.0, np.full(100_000, tail)].astype(dtype)
    expected = math.log(2 + 100_000 * math.exp(tail))
    assert tpfp.measure([0], z[None], "log_loss", logits=True) == pytest.approx(expected, rel=error)


@pytest.mark.parametrize("dtype", ["f8", "f4"])
@pytest.mark.parametrize("runner_up", [8.0, 9.0])
def test_the_two_best_may_lie_anywhere_in_a_long_row(dtype, runner_up):
    pairs = np.array([*itertools.permutations([0, 255, 2047, 2048, 4096, 19_999], 2)])
    z = np.random.default_rng(0).normal(size=(len(pairs), 20_000)).astype(dtype)
    np.put_along_axis(z, pairs, [9.0, runner_up], axis=1)
    y, names = pairs[:, 1], ["predicted", "log_loss"]
    found = statistics_of(y, z, names)
    assert found["predicted"].tolist() == z.argmax(axis=1).tolist()
    expected = np.log(np.exp(z.astype(float)).sum(axis=1)) - runner_up
    assert found["log_loss"] == pytest.approx(expected, rel=1e-6)
    assert_same(found, statistics_of(y, np.asfortranarray(z), names))
    z[3, 10_000] = -np.nan
    with pytest.raises(ValueError, match="at row 3"):
        statistics_of(y, z, names)


@pytest.mark.parametrize("classes", [5, 70])
@pytest.mark.parametrize("dtype", ["f8", "f4", "f2"])
@pytest.mark.parametrize("ignored", [False, True])
def test_layout_threads_and_blocks_change_no_bit(classes, dtype, ignored, use_path):
    y, z = logits(600, classes, dtype)
    if ignored:
        y[::3], z[::6, 1] = -100, np.nan
    expected = statistics_of(y[y >= 0], z[y >= 0])
    cube, padded = z.reshape(2, 300, classes), np.zeros((2, 301, classes + 1), dtype)
    padded[:, 1:, 1:] = cube
    layouts = [
        (y, np.asfortranarray(z), 1),
        (y, z.repeat(2, axis=1)[:, ::2], 1),
        (y.reshape(2, 300), cube.transpose(0, 2, 1).copy(), 1),
        (y.reshape(2, 300), cube.transpose(2, 0, 1).copy(), 0),
        (y.reshape(2, 300), padded[:, 1:, 1:], -1),
        (y.reshape(150, 4), z.reshape(150, 4, classes).transpose(0, 2, 1).copy(), 1),
    ]
    for path in ("default", "hashed"):
        use_path(path)
        for labels, scores, axis in layouts[:: 1 if path == "default" else 2]:
            assert_same(statistics_of(labels, scores, class_axis=axis, ignore_index=-100), expected)


@pytest.mark.parametrize("classes", [9, 200])
@pytest.mark.parametrize("dtype", ["f8", "f4"])
def test_permuted_rows_tie(classes, dtype):
    rng = np.random.default_rng(0)
    places = rng.permuted(np.tile(np.arange(classes), (50, 1)), axis=1)
    found = statistics_of(places.argmax(axis=1), rng.normal(0, 3, classes).astype(dtype)[places])
    found["order"] = np.take_along_axis(found["order"], places.argsort(axis=1), axis=1)
    assert all((found[name] == found[name][0]).all() for name in STATISTICS[1:])


@pytest.mark.parametrize("pad", [0, 100])
def test_infinite_logits(pad):
    inf = np.inf
    z = np.float32([[inf, 0, 1], [inf, inf, 0], [0, -inf, -inf], [0, -inf, 0], [3e38, -3e38, 0]])
    found = statistics_of([0, 1, 0, 1, 1], np.pad(z, [(0, 0), (0, pad)], constant_values=-inf))
    assert found["log_loss"] == pytest.approx([0, math.log(2), 0, inf, 6e38])
    assert found["confidence"].tolist() == [1, 0.5, 1, 0.5, 1]
    assert found["squared_error"].tolist() == [0, 0.5, 0, 1.5, 2]
    assert not np.isnan(found["order"]).any()


@pytest.mark.parametrize("classes", [4, 80])
@pytest.mark.parametrize("name", ["accuracy", "accuracy@2", "log_loss", "roc_auc"])
@pytest.mark.parametrize(("order", "dtype", "logits"), [("C", "f4", True), ("F", "f2", False)])
def test_nan_is_found(classes, name, order, dtype, logits):
    y, scores = np.arange(320) % classes, np.full((320, classes), 1 / classes, dtype, order)
    expected = tpfp.measure(np.delete(y, [7, 290]), scores[2:], name, logits=logits)
    scores[7, 0], scores[290, -1] = -np.nan, np.nan
    with pytest.raises(ValueError, match=r"y_score has 2 missing values .* at row 7\."):
        tpfp.measure(y, scores, name, logits=logits)
    assert tpfp.measure(y, scores, name, logits=logits, nan_policy="omit") == expected


@pytest.mark.parametrize("dtype", [np.int64, np.uint64, np.longdouble, object])
def test_scores_that_float64_would_round_rank_exactly(dtype):
    scores = np.array([[0, 1, 2], [2, 0, 2], [5, 9, 7]], dtype) + np.array(2**60, dtype)
    if dtype is np.longdouble and scores[0, 0] == scores[0, 1]:
        pytest.skip("a long double is a float64 here")
    found = statistics_of([1, 2, 0], scores, STATISTICS[:2], logits=None)
    assert (found["predicted"].tolist(), found["rank"].tolist()) == ([2, 0, 1], [1, 1, 2])


def test_every_16_bit_float_widens_exactly():
    bits = np.arange(1 << 16, dtype=np.uint16)
    with np.errstate(invalid="ignore"):
        np.testing.assert_array_equal(widened(bits.view("f2")), bits.view("f2").astype("f4"))
    assert (widened(bits.view(BFLOAT16)).view(np.uint32) == bits.astype(np.uint32) << 16).all()


@pytest.mark.parametrize("library", ["torch", "jax.numpy"])
@pytest.mark.parametrize("axis", [1, 2])
def test_bfloat16_gives_what_its_float32_does(library, axis):
    module = pytest.importorskip(library)
    y, z = logits(600, 70, "f4")
    z = (z.view(np.uint32) & 0xFFFF0000).view("f4")
    cube = np.moveaxis(z.reshape(2, 300, 70), 2, axis).copy()
    given = module.asarray(cube, dtype=module.bfloat16)
    assert_same(statistics_of(y.reshape(2, 300), given), statistics_of(y, z))
    column = module.asarray(z[:, :1], dtype=module.bfloat16)
    assert tpfp.measure(y % 2, column, "roc_auc") == tpfp.roc_auc_score(y % 2, z[:, 0])


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "i2"])
@pytest.mark.parametrize(("classes", "scale"), [(2, 1), (3, 300), (70, 1), (70, 40)])
def test_log_odds_match_their_definition_in_any_tile(dtype, classes, scale):
    logits = (np.random.default_rng(0).standard_normal((600, classes)) * scale).astype(dtype)
    if dtype != "i2":
        logits[::7, 0] = -np.inf
    found, alone = np.empty((2, classes, 600))
    assert not write_log_odds(logits, found, 0)
    for start in range(0, 600, 50):
        write_log_odds(logits[start : start + 50, ::-1], alone, start)
    np.testing.assert_array_equal(found, alone[::-1])
    wide = logits.astype(float).clip(-1e300)
    for j in range(classes):
        expected = wide[:, j] - np.logaddexp.reduce(np.delete(wide, j, 1), 1)
        np.testing.assert_allclose(found[j], expected, rtol=1e-14, atol=1e-14 * scale)
    assert write_log_odds(np.where(np.arange(600)[:, None] == 599, np.nan, logits), found, 0)
