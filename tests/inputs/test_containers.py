"""Every way of handing over the same rows gives the same answer."""

import math
import tempfile
from collections import Counter, deque
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import tpfp
from tests.inputs.test_memory_layouts import unaligned

Y = np.array([1, 1, 0, 1, 0, 0])
SCORE = np.array([5, 8, 3, 7, 6, 2]) / 8


def read_only(values):
    return np.frombuffer(values.tobytes(), values.dtype)


def tensor(values):
    return pytest.importorskip("torch").tensor(values)


def on_gpu(values):
    if not pytest.importorskip("torch").cuda.is_available():
        pytest.skip("needs a GPU")
    return tensor(values).cuda()


def from_jax(values, dtype=None):
    return pytest.importorskip("jax.numpy").asarray(values, dtype)


def memory_mapped(values):
    with tempfile.TemporaryFile() as file:
        values.tofile(file)
        return np.memmap(file, values.dtype, "r", shape=values.shape)


class OnlyDlpack:
    def __init__(self, values):
        self.values = values

    def __dlpack__(self, **options):
        return self.values.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.values.__dlpack_device__()


CONTAINERS = {
    "list": lambda a: a.tolist(),
    "tuple": tuple,
    "objects": lambda a: a.astype(object),
    "strided": lambda a: a.repeat(2)[::2],
    "backwards": lambda a: a[::-1].copy()[::-1],
    "read-only": read_only,
    "unaligned": unaligned,
    "big-endian": lambda a: a.astype(a.dtype.newbyteorder(">")),
    "column": lambda a: a[:, None],
    "float16": lambda a: a.astype("f2"),
    "longdouble": lambda a: a.astype(np.longdouble),
    "unmasked": np.ma.array,
    "pandas": lambda a: pd.Series(a, index=range(9, 3, -1)),
    "pandas nullable": lambda a: pd.Series(a).convert_dtypes(),
    "pandas arrow": lambda a: pd.Series(a).convert_dtypes(dtype_backend="pyarrow"),
    "pandas categories": lambda a: pd.Series(a, dtype="category"),
    "pandas frame": pd.DataFrame,
    "polars": pl.Series,
    "polars frame": pl.DataFrame,
    "arrow": pa.array,
    "arrow chunks": lambda a: pa.chunked_array([a[:2], a[2:]]),
    "torch": tensor,
    "torch with gradients": lambda a: tensor(a * 1.0).requires_grad_(),
    "torch bfloat16": lambda a: tensor(a).bfloat16(),
    "torch float16": lambda a: tensor(a).half(),
    "torch on a GPU": on_gpu,
    "jax": from_jax,
    "jax bfloat16": lambda a: from_jax(a, "bfloat16"),
    "dlpack": OnlyDlpack,
    "memory-mapped": memory_mapped,
}
MATRICES = {
    name: wrap
    for name, wrap in CONTAINERS.items()
    if not name.startswith(("pandas", "polars", "arrow", "strided", "column", "read", "unaligned"))
} | {
    "column-major": np.asfortranarray,
    "sliced": lambda a: a.repeat(2, axis=1)[:, ::2],
    "pandas": pd.DataFrame,
    "pandas nullable": lambda a: pd.DataFrame(a).convert_dtypes(),
    "polars": lambda a: pl.DataFrame(a, orient="row"),
    "arrow": lambda a: pa.table(list(a.T), names=list("abc")),
}


@pytest.mark.parametrize("path", ["default", "hashed", "many buckets"])
@pytest.mark.parametrize("container", CONTAINERS)
def test_containers(use_path, path, container):
    use_path(path)
    wrap = CONTAINERS[container]
    assert tpfp.roc_auc_score(wrap(Y), wrap(SCORE)) == 8 / 9
    weighted = tpfp.evaluate(wrap(Y), wrap(SCORE), sample_weight=wrap(SCORE))
    assert weighted == tpfp.evaluate(Y, SCORE, sample_weight=SCORE)
    assert tpfp.f1_score(wrap(Y), wrap(Y[::-1].copy())) == 0
    assert tpfp.confusion_matrix(wrap(Y), Y).tolist() == [[3, 0], [0, 3]]


@pytest.mark.parametrize(
    "wrap",
    [
        list,
        np.array,
        pd.Series,
        lambda words: pd.Series(words, dtype=object),
        lambda words: pd.Series(words, dtype="string[python]"),
        lambda words: pd.Series(words, dtype=pd.ArrowDtype(pa.string())),
        lambda words: pa.chunked_array([words[:1], words[1:]]).dictionary_encode(),
        pd.Categorical,
        pl.Series,
        lambda words: pl.Series(words, dtype=pl.Categorical),
        pa.array,
    ],
)
def test_text_labels(wrap):
    words = ["fraud" if label else "ok" for label in Y]
    assert tpfp.evaluate(wrap(words), SCORE, pos_label="fraud").roc_auc() == 8 / 9
    assert tpfp.confusion(wrap(words), np.array(words), pos_label="ok").tp == 3
    assert tpfp.accuracy_score(wrap(words), np.array(words)) == 1


@pytest.mark.parametrize(
    "scores",
    [
        [0.5, 2**53, 2**53 + 1],
        [-1, 2**63, 2**63 + 1],
        [0, 10**400, 10**400 + 1],
        [Decimal("0.1"), Decimal("0.10000000000000000000001"), Decimal(1)],
        [Fraction(1, 3) - Fraction(1, 10**30), Fraction(1, 3), 1],
        1 + np.arange(3) * np.finfo(np.longdouble).eps,
    ],
)
def test_scores_finer_than_float64_stay_apart(scores):
    counts = tpfp.evaluate([0, 1, 0], scores)
    assert counts.thresholds.tolist() == list(scores)[::-1]
    assert (counts.at(scores[1]).tp, counts.at(scores[1]).fp) == (1, 1)
    assert tpfp.roc_auc_score([0, 1, 0], scores) == 0.5


@pytest.mark.parametrize(
    "wrap",
    [
        list,
        lambda values: pd.Series(pd.array(values, dtype="Int64")),
        lambda values: pd.DataFrame({"score": pd.array(values, dtype="Int64")}),
        pl.Series,
        lambda values: pl.DataFrame({"score": values}),
        pa.array,
    ],
)
def test_nulls_do_not_round_the_integers_beside_them(wrap):
    counts = tpfp.evaluate([0, 1, 1], wrap([2**60, None, 2**60 + 1]), nan_policy="omit")
    assert counts.thresholds.tolist() == [2**60 + 1, 2**60]


def test_booleans_stored_as_any_byte():
    mask = np.array([255, 1, 0, 128, 0, 0], "u1").view(bool)
    assert tpfp.evaluate(mask, mask) == tpfp.evaluate(Y, Y == 1)
    assert tpfp.roc_auc_score(mask, SCORE) == 8 / 9
    assert tpfp.confusion(mask, Y, sample_weight=SCORE).accuracy() == 1
    assert tpfp.accuracy_score(mask, Y == 1) == tpfp.f1_score(mask, Y) == 1


def test_a_label_too_rare_for_any_sample_is_found():
    words = np.array(["no", "yes"] * 5000)
    words[7777] = "odd"
    assert tpfp.confusion(words, words).labels.tolist() == ["no", "odd", "yes"]


def test_labels_of_different_dtypes_compare_exactly():
    y, predicted = np.array([2**53 + 1, 1]), np.array([2.0**53, 1.0])
    assert tpfp.accuracy_score(y, predicted) == tpfp.confusion(y, predicted).accuracy() == 0.5
    assert tpfp.confusion(np.array([2**64 - 1], "u8"), np.array([-1])).accuracy() == 0
    assert tpfp.f1_score([True, False], [1.0, -0.0]) == 1


@pytest.mark.usefixtures("every_path")
def test_inputs_are_never_modified():
    arrays = [Y.astype(bool), SCORE.copy(), SCORE.copy()]
    y, score, weight = arrays
    tpfp.roc_auc_score(y, score)
    tpfp.roc_curve(y, score, sample_weight=weight)
    tpfp.confusion(y, y, sample_weight=weight)
    np.testing.assert_equal(arrays, [Y, SCORE, SCORE])
    assert all(array.flags.writeable for array in arrays)


@pytest.mark.parametrize("container", MATRICES)
def test_matrices(container):
    wrap = MATRICES[container]
    y, proba = np.array([0, 1, 2, 1]), np.array([[4, 2, 2], [5, 2, 1], [1, 3, 4], [1, 6, 1]]) / 8
    hot, called = np.eye(3, dtype=int)[y], (proba >= 0.5) * 1
    for true in (y, wrap(hot)):
        areas = tpfp.roc_auc_score(true, wrap(proba), multi_class="ovr", average=None)
        assert areas.tolist() == [2 / 3, 5 / 8, 1]
        assert tpfp.log_loss(true, wrap(proba)) == pytest.approx(-np.log(3 / 64) / 4, rel=1e-15)
        assert tpfp.brier_score_loss(true, wrap(proba)) == 118 / 256
    assert tpfp.top_k_accuracy_score(y, wrap(proba), k=1) == 0.75
    assert tpfp.recall_score(wrap(hot), wrap(called), average=None).tolist() == [1, 0.5, 1]


def test_a_frame_of_integers_and_floats_is_not_rounded():
    scores = pd.DataFrame({"a": [2**60, 2**60 + 1], "b": [0.5, 0.25]})
    assert tpfp.roc_auc_score([[0, 1], [1, 0]], scores) == 1


LABELS = {
    "small": lambda n: np.arange(n, dtype="i2") - 3,
    "far apart": lambda n: np.arange(n) * 10**12,
    "top of uint64": lambda n: np.iinfo("u8").max - np.arange(n, dtype="u8"),
    "floats": lambda n: np.arange(n) * -1e20,
    "huge": lambda n: np.array([10**30 + i for i in range(n)]),
    "text": lambda n: np.array([f"é{i}" for i in range(n)]),
    "bytes": lambda n: np.array([b"%d" % i for i in range(n)]),
    "objects": lambda n: np.array([f"class {i}" for i in range(n)], object),
}


@pytest.mark.parametrize("path", ["default", "hashed", "few buckets"])
@pytest.mark.parametrize("classes", [3, 700])
@pytest.mark.parametrize("kind", LABELS)
def test_labels_of_every_kind_are_counted_alike(use_path, path, kind, classes):
    use_path(path)
    y, predicted = LABELS[kind](classes)[np.random.default_rng(0).integers(0, classes, (2, 2000))]
    table = tpfp.confusion(y, predicted).to_dict()
    found = zip(*(column.tolist() for column in table.values()), strict=True)
    expected = Counter(zip(y.tolist(), predicted.tolist(), strict=True))
    assert list(found) == sorted((*pair, count) for pair, count in expected.items())


def test_an_integer_label_too_rare_for_any_sample_is_found():
    y = np.tile([1, 2, 3], 30_000)
    for stray in (-(2**63), 0, 4):
        y[77_777] = stray
        assert tpfp.confusion(y, y[::-1]).labels.tolist() == sorted([1, 2, 3, stray])


@pytest.mark.parametrize("encoding", ["mask", "encode"])
@pytest.mark.parametrize("labels", [[0, 1], [False, True], ["a", "b"], [2**60, 2**60 + 1]])
@pytest.mark.parametrize(
    "wrap",
    [
        lambda column: column,
        lambda column: pa.chunked_array([column[:2], column[2:]]),
        lambda column: pa.table({"y": column}),
        lambda column: pd.Series(pd.arrays.ArrowExtensionArray(column)),
    ],
)
def test_a_null_in_a_dictionary_column_is_missing(wrap, labels, encoding):
    y = wrap(pa.array([*(labels[i] for i in Y[:5]), None]).dictionary_encode(encoding))
    assert tpfp.evaluate(y, SCORE, pos_label=labels[1], nan_policy="omit").roc_auc() == 5 / 6
    with pytest.raises(ValueError, match=r"1 missing value.*row 5"):
        tpfp.roc_auc_score(y, SCORE)


def test_a_null_in_a_table_of_dictionary_columns_is_missing():
    column = pa.array([1, 0, None]).dictionary_encode()
    with pytest.raises(ValueError, match=r"1 missing value.*row 2"):
        tpfp.hamming_loss(pa.table({"a": column, "b": column}), np.ones((3, 2)))


@pytest.mark.parametrize("kind", ["float32", "bfloat16"])
@pytest.mark.parametrize("gradients", [False, True])
@pytest.mark.parametrize(
    "wrap",
    [
        list,
        deque,
        lambda rows: [rows[0].item(), *rows[1:]],
        lambda rows: [[row] for row in rows],
        lambda rows: pd.Series(np.fromiter(rows, object)),
        lambda rows: pd.Series(np.fromiter(rows[:, None], object)),
    ],
)
def test_rows_that_are_tensors(wrap, gradients, kind):
    scores = tensor(SCORE).to(getattr(pytest.importorskip("torch"), kind)).requires_grad_(gradients)
    assert tpfp.evaluate(list(tensor(Y)), wrap(scores)) == tpfp.evaluate(Y, SCORE)


def test_a_missing_row_among_tensors():
    scores = [*tensor(SCORE).requires_grad_()[:5], None]
    assert tpfp.evaluate(Y, scores, nan_policy="omit").roc_auc() == 5 / 6


def test_a_detach_method_makes_no_tensor():
    class Detachable(np.ndarray):
        def detach(self):
            raise AssertionError

    assert tpfp.roc_auc_score(Y, SCORE.view(Detachable)) == 8 / 9


def test_dlpack_from_another_device_without_numpy_2(monkeypatch):
    class OnDevice(OnlyDlpack):
        def __dlpack__(self, *, dl_device=None, **options):
            assert dl_device == (1, 0)
            return self.values.__dlpack__(**options)

        def __dlpack_device__(self):
            return 2, 0

    monkeypatch.setattr(np, "from_dlpack", lambda array, real=np.from_dlpack: real(array))
    assert tpfp.roc_auc_score(Y, OnDevice(SCORE)) == 8 / 9


@pytest.mark.parametrize(
    "wrap",
    [
        lambda times: times,
        pd.DatetimeIndex,
        pd.DataFrame,
        lambda times: times.astype(pd.ArrowDtype(pa.timestamp("us", "Asia/Tokyo"))),
        pl.Series,
        lambda times: pl.DataFrame({"day": times}),
        pa.array,
        lambda times: pa.table({"day": times})["day"],
    ],
)
def test_group_keys_keep_their_time_zone(wrap):
    days = pd.Series(pd.to_datetime(["2024-03-02"] * 3 + ["2024-03-01"] * 2 + [None]))
    days = days.dt.tz_localize("Asia/Tokyo")
    groups = tpfp.by_group(Y, SCORE, wrap(days), nan_policy="omit")
    assert [day.isoformat() for day in groups.labels] == [
        "2024-03-01T00:00:00+09:00",
        "2024-03-02T00:00:00+09:00",
    ]
    assert groups.rows.tolist() == [2, 3]
    with pytest.raises(ValueError, match=r"group has 1 missing value.*row 5"):
        tpfp.by_group(Y, SCORE, wrap(days))


@pytest.mark.parametrize(
    "wrap",
    [
        list,
        deque,
        lambda words: [[word] for word in words],
        lambda words: [np.nan, *words[1:]],
        pl.Series,
        lambda words: pl.Series(words, dtype=pl.Categorical),
        lambda words: pl.Series(words, dtype=pl.Enum(sorted(set(words)))),
        lambda words: pl.DataFrame({"y": words}),
    ],
)
def test_rows_are_not_padded_to_the_longest_label(wrap):
    words = ["a", "b", "x" * 2000]
    assert tpfp.confusion(wrap(words), wrap(words), nan_policy="omit").labels.dtype == object


def test_nulls_in_polars_text():
    assert (
        tpfp.confusion(pl.Series(["a", None, "b"]), list("aab"), nan_policy="omit").accuracy() == 1
    )
    with pytest.raises(ValueError, match="2 missing values"):
        tpfp.confusion(pl.Series([None, None], dtype=pl.String), list("ab"))


@pytest.mark.parametrize(
    "numbers",
    [
        [0.25, np.float32(0.5), np.float16(2)],
        [-1, True, np.int64(2**62 + 1)],
        [np.int64(-1), np.uint64(2**63), np.uint64(2**63 + 1)],
        [0.5, 2**53, 2**53 + 1],
        [Decimal("0.1"), Decimal("0.2"), Decimal("1e999")],
        [Decimal("0.1"), Decimal("0.1000000000000000000001"), 0.1],
        [Fraction(1, 3), 1, 10**400],
    ],
)
@pytest.mark.parametrize("gap", [None, math.nan, pd.NA, Decimal("sNaN")])
def test_objects_keep_their_exact_order_beside_gaps(numbers, gap):
    scores = np.array([*numbers * 30, gap], object)
    counts = tpfp.evaluate([0, 1, 0] * 30 + [1], scores, nan_policy="omit")
    assert (counts.tp.tolist(), counts.fp.tolist()) == ([0, 30, 30], [30, 30, 60])
    assert tpfp.evaluate([0, 1, 0] * 30, scores[:-1]) == counts


@pytest.mark.parametrize("function", [tpfp.roc_auc_score, tpfp.average_precision_score])
@pytest.mark.parametrize("weighted", [False, True])
def test_short_tensors_with_steps_and_gradients(function, weighted):
    rng = np.random.default_rng(0)
    y, score, weight = rng.integers(0, 2, 200), rng.random(200).round(1), rng.random(200)
    arrays = y[::2].tolist(), score[::2].tolist(), weight[::2].tolist()
    tensors = tensor(y)[::2], tensor(score).requires_grad_()[::2], tensor(weight)[::2]
    expected, found = (
        function(true, scores, sample_weight=weights if weighted else None)
        for true, scores, weights in (arrays, tensors)
    )
    assert found == pytest.approx(expected, rel=1e-14)
    with pytest.raises(ValueError, match="y_score"):
        function(tensors[0], tensors[1] * np.nan)
