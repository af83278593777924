"""Names on the data that contradict its positions are followed, or else draw a warning."""

import pickle
from functools import partial
from itertools import permutations

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import tpfp

RNG = np.random.default_rng(0)
CODES = np.arange(24) % 3
PROBA = RNG.dirichlet([1, 1, 1], 24)
FLAGS = RNG.integers(0, 2, (24, 3))
Y, SCORE, WEIGHT = FLAGS[:, 0], PROBA[:, 0], RNG.random(24) + 0.5
SHUFFLE = RNG.permutation(24)


def grid(values, dims, **coords):
    return pytest.importorskip("xarray").DataArray(values, coords or None, dims)


FRAMES = {
    "pandas": lambda values, names: pd.DataFrame(values, columns=names),
    "polars": lambda values, names: pl.DataFrame(values, [*map(str, names)], orient="row"),
    "arrow": lambda values, names: pa.table(list(values.T), names=[*map(str, names)]),
    "xarray": lambda values, names: grid(values, ("row", "label"), label=list(names)),
}


def accumulated(kind, *columns, sample_weight=None, **options):
    accumulator = kind(**options)
    accumulator.update(*columns, sample_weight=sample_weight)
    return accumulator.result()


OF_CLASSES = {
    "roc_auc": partial(tpfp.roc_auc_score, multi_class="ovr", average=None),
    "ovo": partial(tpfp.roc_auc_score, multi_class="ovo"),
    "average_precision": partial(tpfp.average_precision_score, average=None),
    "log_loss": tpfp.log_loss,
    "brier": tpfp.brier_score_loss,
    "measure": lambda y, score: [*tpfp.measure(y, score, ["roc_auc", "f1_macro"]).values()],
    "top_k": tpfp.top_k_accuracy_score,
    "accumulator": lambda y, score: accumulated(
        tpfp.MulticlassAccumulator, y, score, labels=np.unique(y)
    ).roc_auc(average=None),
}


@pytest.mark.parametrize("frame", FRAMES)
@pytest.mark.parametrize("metric", OF_CLASSES)
@pytest.mark.parametrize("classes", [["high", "low", "mid"], [0, 1, 2], [-1.0, 2.0, 10.0]])
def test_class_scores_go_by_name(frame, metric, classes):
    classes, measure = np.array(classes), OF_CLASSES[metric]
    for order in map(list, permutations(range(3))):
        scores = FRAMES[frame](PROBA[:, order], classes[order].tolist())
        np.testing.assert_allclose(measure(classes[CODES], scores), measure(CODES, PROBA), 1e-14)


@pytest.mark.parametrize("names", [["1", "0"], ["1.0", "0.0"], ["True", "False"], [True, False]])
@pytest.mark.parametrize("dtype", [bool, int, float])
def test_two_classes_in_any_spelling(names, dtype):
    scores = pd.DataFrame(np.c_[SCORE, 1 - SCORE], columns=names)
    assert tpfp.log_loss(Y.astype(dtype), scores) == pytest.approx(tpfp.log_loss(Y, SCORE))


def test_labels_in_any_order_beside_named_columns():
    names = ["low", "mid", "high"]
    y, scores = np.array(names)[CODES], pd.DataFrame(PROBA, columns=names)
    assert tpfp.log_loss(y, scores, labels=names) == tpfp.log_loss(CODES, PROBA)
    areas = OF_CLASSES["roc_auc"](y, scores, labels=names[::-1])
    assert areas.tolist() == OF_CLASSES["roc_auc"](CODES, PROBA).tolist()[::-1]


@pytest.mark.parametrize(
    "names", [["p_b", "p_a", "p_c"], ["B", "A", "C"], ["b", "a", "other"], ["c %", "b %", "a %"]]
)
def test_names_that_only_resemble_the_classes_warn(names):
    with pytest.warns(UserWarning, match="by position"):
        loss = tpfp.log_loss(np.array(list("abc"))[CODES], pd.DataFrame(PROBA, columns=names))
    assert loss == tpfp.log_loss(CODES, PROBA)


@pytest.mark.parametrize(
    "names",
    [None, list("012"), list("zyx"), ["p1", "p2", "p3"], ["column_0", "column_1", "column_2"]],
)
def test_names_that_say_nothing_else_are_quiet(names):
    scores = pd.DataFrame(PROBA, columns=names)
    assert tpfp.log_loss(CODES + 1, scores) == tpfp.log_loss(CODES, PROBA)


def test_columns_that_pandas_numbered_are_not_names():
    measure = partial(accumulated, tpfp.MulticlassAccumulator, CODES, labels=[2, 0, 1])
    assert measure(pd.DataFrame(PROBA)) == measure(PROBA)


@pytest.mark.parametrize("first", FRAMES)
@pytest.mark.parametrize("second", FRAMES)
def test_multilabel_frames_go_by_name(first, second):
    true, order = FRAMES[first](FLAGS, list("cab")), [2, 0, 1]
    for measure, values in [
        (partial(tpfp.roc_auc_score, average=None), PROBA),
        (partial(tpfp.average_precision_score, average=None), PROBA),
        (partial(tpfp.f1_score, average=None), PROBA > 0.3),
        (tpfp.brier_score_loss, PROBA),
        (partial(accumulated, tpfp.MultilabelAccumulator), PROBA),
    ]:
        moved = FRAMES[second](values[:, order], list("bca"))
        assert np.all(measure(true, moved) == measure(FLAGS, values))


def test_numbered_columns_in_another_order_warn():
    with pytest.warns(UserWarning, match="by position"):
        tpfp.roc_auc_score(pd.DataFrame(FLAGS), pd.DataFrame(PROBA)[[2, 0, 1]])


@pytest.mark.parametrize("labels", [None, list("abc")])
def test_multilabel_batches_in_different_orders(labels):
    true, scores = (pd.DataFrame(values, columns=list("abc")) for values in (FLAGS, PROBA))
    first, second = (tpfp.MultilabelAccumulator(labels=labels) for _ in range(2))
    first.update(true[:8], scores[:8])
    first = pickle.loads(pickle.dumps(first))
    first.update(true[8:16][list("cab")], scores[8:16][list("bac")])
    second.update(true[16:][list("bca")], scores[16:])
    expected = accumulated(tpfp.MultilabelAccumulator, FLAGS, PROBA, labels=labels)
    assert first.merge(second).result() == expected


def test_named_columns_beside_an_array_stay_and_warn():
    scores = pd.DataFrame(PROBA, columns=list("bac"))
    measure = partial(accumulated, tpfp.MultilabelAccumulator, FLAGS, labels=list("abc"))
    with pytest.warns(UserWarning, match="by position"):
        assert measure(scores) == measure(PROBA)
    with pytest.warns(UserWarning, match="by position"):
        tpfp.log_loss(np.eye(3)[CODES], scores, labels=list("abc"))


def test_class_numbers_beside_columns_that_move_warn():
    accumulator = tpfp.MulticlassAccumulator()
    accumulator.update(CODES, pd.DataFrame(PROBA, columns=list("abc")))
    with pytest.warns(UserWarning, match="by position"):
        accumulator.update(CODES, pd.DataFrame(PROBA, columns=list("cab")))


def weighted(function, *columns):
    return lambda *given: function(*given[:-1], sample_weight=given[-1]), (*columns, WEIGHT)


CALLS = {
    "evaluate": weighted(tpfp.evaluate, Y, SCORE),
    "roc_auc": weighted(tpfp.roc_auc_score, Y, SCORE),
    "multilabel": weighted(tpfp.average_precision_score, FLAGS, PROBA),
    "confusion": weighted(tpfp.confusion, Y, CODES),
    "f1": weighted(tpfp.f1_score, Y, FLAGS[:, 1]),
    "kappa": weighted(tpfp.cohen_kappa_score, Y, CODES),
    "log_loss": weighted(tpfp.log_loss, CODES, PROBA),
    "brier": weighted(tpfp.brier_score_loss, Y, SCORE),
    "top_k": weighted(tpfp.top_k_accuracy_score, CODES, PROBA),
    "by_group": weighted(tpfp.by_group, Y, SCORE, CODES),
    "measure": weighted(lambda *rows, **options: tpfp.measure(*rows, "f1", **options), Y, SCORE),
    "compare": (tpfp.compare, (Y, SCORE, WEIGHT)),
    "cluster": (
        lambda y, score, cluster: tpfp.interval(y, score, cluster=cluster, n_resamples=20, rng=0),
        (Y, SCORE, np.arange(24)),
    ),
    "Accumulator": weighted(partial(accumulated, tpfp.Accumulator), Y, SCORE),
    "Confusion": weighted(partial(accumulated, tpfp.ConfusionAccumulator), Y, CODES),
    "Multiclass": weighted(partial(accumulated, tpfp.MulticlassAccumulator), CODES, PROBA),
    "Multilabel": weighted(partial(accumulated, tpfp.MultilabelAccumulator), FLAGS, PROBA),
}


def indexed(values, index=None):
    return (pd.Series if values.ndim == 1 else pd.DataFrame)(values, index)


@pytest.mark.filterwarnings("ignore:.*interval")
@pytest.mark.parametrize("name", CALLS)
def test_any_argument_with_its_index_in_another_order_warns_once(name):
    call, columns = CALLS[name]
    expected = call(*columns)
    for odd in range(len(columns)):
        given = [indexed(c, SHUFFLE if i == odd else None) for i, c in enumerate(columns)]
        with pytest.warns(UserWarning, match="same index labels") as caught:
            assert call(*given) == expected
        assert [w.filename for w in caught if "index" in str(w.message)] == [__file__]
    assert call(*(indexed(c, SHUFFLE + i) for i, c in enumerate(columns))) == expected


INDEXES = {
    "integers": pd.Index,
    "floats with NaN": lambda n: pd.Index(np.where(n == 0, np.nan, n)),
    "text": lambda n: pd.Index([f"row {i}" for i in n]),
    "mixed": lambda n: pd.Index([i if i % 2 else str(i) for i in n.tolist()]),
    "dates": lambda n: pd.to_datetime(n, unit="D"),
    "zoned": lambda n: pd.to_datetime(n, unit="D", utc=True),
    "categories": pd.CategoricalIndex,
    "levels": lambda n: pd.MultiIndex.from_arrays([n // 4, n % 4]),
    "repeats": lambda n: pd.Index([f"user {i // 2}" for i in n]),
}


@pytest.mark.parametrize("kind", INDEXES)
def test_indexes_of_every_kind(kind):
    index, rows = INDEXES[kind], np.arange(24)
    y = pd.Series(Y, index(rows))
    for order in (SHUFFLE, np.r_[0:9, 10, 9, 11:24]):
        with pytest.warns(UserWarning, match="same index labels"):
            tpfp.evaluate(y, pd.Series(SCORE, index(order)))
    nearly = np.where(SHUFFLE == 5, 2, np.where(SHUFFLE == 7, 10, SHUFFLE))  # of the same sum
    unrelated = [index(rows), index(nearly), *(other(SHUFFLE + 9) for other in INDEXES.values())]
    for other in unrelated:
        assert tpfp.evaluate(y, pd.Series(SCORE, other)) == tpfp.evaluate(Y, SCORE)


def test_dimensions_and_coordinates_go_by_name():
    coords = {"lat": [1, 2, 3, 4], "lon": [5, 6, 7, 8]}
    y, score, weight = (grid(c[:16].reshape(4, 4), [*coords], **coords) for c in (Y, SCORE, WEIGHT))
    for kind, second in [(tpfp.Accumulator, score), (tpfp.ConfusionAccumulator, score > 0.3)]:
        expected = accumulated(kind, y.values, second.values, sample_weight=weight.values)
        assert accumulated(kind, y, second.T[::-1], sample_weight=weight[::-1].T) == expected
    assert tpfp.roc_auc_score(y[:, :3], score[:, :3].T) == tpfp.roc_auc_score(
        y[:, :3], score[:, :3]
    )
    rows = accumulated(tpfp.Accumulator, y, score, sample_weight=weight[:, 0])
    assert rows == accumulated(tpfp.Accumulator, y, score, sample_weight=weight.values[:, 0])
    with pytest.raises(ValueError, match="dimensions"):
        accumulated(tpfp.Accumulator, y, score, sample_weight=weight[0])
    with pytest.raises(ValueError, match="dimensions"):
        accumulated(tpfp.Accumulator, y, score.T.rename(lat="latitude"))


@pytest.mark.parametrize("class_axis", [None, 0, 1])
def test_the_dimension_of_classes_is_found_by_name(class_axis):
    y, scores = grid(CODES[:3], ["row"]), grid(PROBA[:3].T, ["label", "row"])
    assert tpfp.log_loss(y, scores) == tpfp.log_loss(CODES[:3], PROBA[:3])
    counts = accumulated(tpfp.MulticlassAccumulator, y, scores, class_axis=class_axis)
    assert counts == accumulated(tpfp.MulticlassAccumulator, CODES[:3], PROBA[:3])


def test_weights_beside_labels_on_the_first_axis():
    y, scores = (grid(values.T, ["label", "row"]) for values in (FLAGS, PROBA))
    kind = partial(accumulated, tpfp.MultilabelAccumulator)
    counts = kind(y, scores, sample_weight=grid(WEIGHT, ["row"]), class_axis=0)
    assert counts == kind(FLAGS, PROBA, sample_weight=WEIGHT)
