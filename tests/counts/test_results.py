"""The contract that every result object keeps."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import tpfp


def results():
    y, score, weight = [1, 0, 1, 0], [0.9, 0.6, 0.6, 0.1], [1.5, 2, 1, 0.25]
    counts = tpfp.evaluate(y, score)
    return {
        "counts": counts,
        "weighted counts": tpfp.evaluate(y, score, sample_weight=weight),
        "matrix": counts.at(0.5),
        "multiclass matrix": tpfp.confusion(list("abcc"), list("accb"), sample_weight=weight),
        "named matrix": tpfp.confusion(list("abba"), list("abbb"), pos_label="a"),
        "roc": counts.roc_curve(),
        "pr": counts.pr_curve(),
    }


@pytest.fixture(params=["counts", "weighted counts", "matrix", "multiclass matrix", "roc", "pr"])
def result(request):
    return results()[request.param]


def assert_same(first, second):
    assert (type(first), repr(first)) == (type(second), repr(second))
    np.testing.assert_equal(first.to_dict(), second.to_dict())


def test_pickles_round_trip_and_name_no_private_module(result):
    stored = pickle.dumps(result)
    assert_same(pickle.loads(stored), result)
    assert b"tpfp._" not in stored


def test_pickles_of_format_1_still_open():
    """The file is never regenerated: it stands for what users have stored."""
    stored = pickle.loads(Path(__file__).with_name("format_1.pickle").read_bytes())
    for name, result in results().items():
        assert_same(stored[name], result)


def test_pickles_from_the_future_are_refused():
    counts = results()["counts"]
    with pytest.raises(ValueError, match="newer tpfp"):
        object.__new__(type(counts)).__setstate__(counts.__getstate__() | {"format": 99})


def test_tables_fit_data_frames(result):
    table = result.to_dict()
    assert pd.DataFrame(table).shape == pl.DataFrame(table).shape
    assert list(pl.DataFrame(table).columns) == list(table)


def test_attributes_cannot_be_set(result):
    with pytest.raises(AttributeError):
        result.thresholds = None


def test_arrays_cannot_change_a_result():
    made = results()
    counts, matrix = made["counts"], made["multiclass matrix"]
    for array in (counts.thresholds, counts.tp, counts.fp, matrix.labels, matrix.tp):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = array[1]
    for array in (*counts.pr_curve(), *counts.roc_curve(), *matrix.to_dict().values()):
        array[:] = array[1]
    assert (counts, matrix) == (results()["counts"], results()["multiclass matrix"])
    assert counts != made["weighted counts"]


def test_reprs_are_short():
    made = results()
    assert repr(made["counts"]) == "ThresholdCounts(positives=2, negatives=2, thresholds=3)"
    assert repr(made["matrix"]) == "ConfusionMatrix(tp=2, fp=1, fn=0, tn=1)"
    assert len(repr(tpfp.confusion(range(500), range(500)))) < 100


@pytest.mark.parametrize("weight", [None, [1, 2, 3, 4]])
def test_metrics_are_python_floats(weight):
    y, score = np.array([1, 0, 1, 0]), np.float32([0.9, 0.6, 0.6, 0.1])
    counts = tpfp.evaluate(y, score, sample_weight=weight)
    matrix = counts.at(0.7)
    values = [counts.roc_auc(), counts.average_precision(), counts.pr_auc(), counts.break_even()]
    values += [matrix.accuracy(), matrix.error_rate(), matrix.f1(), matrix.f1(average="macro")]
    values += [matrix.mcc(), tpfp.roc_auc_score(y, score, sample_weight=weight)]
    values += [tpfp.accuracy_score(y, y, sample_weight=weight), tpfp.error_rate(y, y)]
    assert {type(value) for value in values} == {float}
