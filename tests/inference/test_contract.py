"""What `interval`, `compare` and `by_group` have in common, and what their results do."""

import pickle
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import tpfp
from tests.samples import sample
from tests.table.cases import quietly

Y, A, _ = sample("rounded")
B, USER = sample("smooth", seed=1)[1], np.arange(len(Y)) // 6
METHODS = pytest.mark.parametrize("method", ["delong", "bootstrap"])
CALLS = {
    "interval": lambda y, a, b, user, **options: tpfp.interval(y, a, **options, rng=0),
    "compare": lambda y, a, b, user, **options: tpfp.compare(y, a, b, **options, rng=0),
    "clustered": lambda y, a, b, user, **o: quietly(tpfp.compare, y, a, b, cluster=user, **o),
    "by_group": lambda y, a, b, user, **options: tpfp.by_group(y, a, user, **options),
}
RESULTS = {
    **{name: partial(call, Y, A, B, USER) for name, call in CALLS.items()},
    "groups with NaN": lambda: tpfp.by_group(Y, A, np.arange(len(Y)) // 2),
    "point": lambda: tpfp.evaluate(Y, A).best("f1"),
    "point at NaN": lambda: tpfp.evaluate([0, 1], [np.inf, 1]).cheapest(),
    "gains": lambda: tpfp.evaluate(Y, A).gains(),
}
FILES = dict.fromkeys(RESULTS, "format_1.pickle")
RESULTS |= {
    "slices": lambda: quietly(tpfp.by_group, Y, A, {"a": USER % 2, "b": USER % 3}, level=0.9),
    "leaderboard": lambda: tpfp.leaderboard(Y, {"a": A, "b": B}),
    "gate": lambda: tpfp.check(Y, A, B, by={"half": USER % 2}),
}


@pytest.mark.parametrize("name", RESULTS)
def test_results_are_immutable_and_pickle(name):
    result = RESULTS[name]()
    stored = pickle.dumps(result)
    assert b"tpfp._" not in stored
    assert pickle.loads(stored) == result == RESULTS[name]()
    assert [result == other() for other in RESULTS.values()].count(True) == 1
    for made in (result, pickle.loads(stored)):
        assert not any(v.flags.writeable for v in vars(made).values() if isinstance(v, np.ndarray))
        for attribute in (*vars(made), "other"):
            with pytest.raises(AttributeError):
                setattr(made, attribute, 0)
    with pytest.raises(ValueError, match="newer tpfp"):
        object.__new__(type(result)).__setstate__(result.__getstate__() | {"format": 99})


@pytest.mark.parametrize("name", RESULTS)
def test_stored_pickles_still_open(name):
    """The files hold each result beside its table, and are never regenerated."""
    path = Path(__file__).with_name(FILES.get(name, "tables.pickle"))
    stored, table = pickle.loads(path.read_bytes())[name]
    assert type(stored) is type(RESULTS[name]())
    np.testing.assert_equal({key: [*stored.to_dict()[key]] for key in table}, table)


@pytest.mark.parametrize("name", RESULTS)
def test_results_print_briefly_and_fit_data_frames(name):
    result = RESULTS[name]()
    table = result.to_dict()
    assert pd.DataFrame(table).shape == pl.DataFrame(table).shape
    lines = repr(result).splitlines()
    assert len(lines) <= 13
    assert max(map(len, lines)) < 130
    assert not any(isinstance(value, np.generic) for value in vars(result).values())


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
class TestInput:
    def test_named_labels_in_any_container(self, call):
        names = pd.Series(np.where(Y, "fraud", "fine"))
        found = call(names, A.tolist(), pl.Series(B), pd.Series(USER), pos_label="fraud")
        assert found == call(Y, A, B, USER)
        with pytest.raises(ValueError, match="pos_label"):
            call(names, A, B, USER)

    def test_missing_values_raise_or_are_omitted(self, call):
        gappy = np.where(np.arange(len(Y)) == 5, np.nan, A)
        with pytest.raises(ValueError, match=r"score\w* has 1 missing value .* row 5"):
            call(Y, gappy, B, USER)
        kept = (np.delete(column, 5) for column in (Y, A, B, USER))
        assert call(Y, gappy, B, USER, nan_policy="omit") == call(*kept)

    def test_weightless_rows_are_absent(self, call):
        weight = np.where(USER == 4, 0, 1 + B)
        *kept, kept_weight = (column[USER != 4] for column in (Y, A, B, USER, weight))
        assert call(Y, A, B, USER, sample_weight=weight) == call(*kept, sample_weight=kept_weight)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: tpfp.compare(Y, A, B[1:]), "score_b has length 59"),
        (lambda: tpfp.compare(Y, A, B.astype(str)), "score_b must hold numbers"),
        (lambda: tpfp.interval(Y, A, cluster=USER[1:]), "cluster has length 59"),
        (lambda: tpfp.interval(Y, A, cluster=[None, *USER[1:]]), "cluster has 1 missing"),
        (lambda: tpfp.by_group(Y, A, ["a", *USER[1:]]), "only numbers or only text"),
        (lambda: tpfp.by_group(Y, A, np.c_[USER, USER]), "one value per row"),
        (lambda: tpfp.by_group(Y, A, USER, nan_policy="drop"), "nan_policy"),
        (lambda: tpfp.by_group(Y, A, USER).mean("f1"), "metric must be"),
        (lambda: tpfp.by_group(Y, A, USER).mean(weight="size"), "weight must be"),
    ],
)
def test_bad_columns(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"metric": "f2"}, ValueError, "no metric 'f2'"),
        ({"method": "bca"}, ValueError, "method must be"),
        ({"metric": ["f1"]}, TypeError, "named by text"),
        ({"max_fpr": 0.1}, ValueError, "no other metric"),
        ({"metric": "recall", "max_fpr": 10}, ValueError, "max_fpr"),
        ({"method": "delong", "metric": "average_precision"}, ValueError, "cannot take metric"),
        ({"method": "delong", "cluster": USER}, ValueError, "cannot take cluster"),
        ({"method": "delong", "sample_weight": B}, ValueError, "cannot take sample_weight"),
        ({"level": 95}, ValueError, "level"),
        ({"level": 1}, ValueError, "level"),
        ({"n_resamples": 1}, ValueError, "n_resamples"),
        ({"n_resamples": "many"}, TypeError, "n_resamples"),
        ({"method": "bootstrap", "rng": -1}, ValueError, "rng must be"),
        ({"method": "bootstrap", "rng": 0.5}, TypeError, "rng must be"),
    ],
)
def test_bad_options(options, error, message):
    for call in (partial(tpfp.interval, Y, A), partial(tpfp.compare, Y, A, B)):
        with pytest.raises(error, match=message):
            call(**options)


def test_the_default_is_delong_wherever_it_applies():
    assert tpfp.interval(Y, A).method == tpfp.compare(Y, A, B).method == "delong"
    for options in ({"metric": "average_precision"}, {"cluster": USER}, {"sample_weight": B}):
        assert quietly(tpfp.interval, Y, A, **options).method == "delta"
        for named in ({"rng": 0}, {"n_resamples": 50}):
            assert quietly(tpfp.interval, Y, A, **options, **named).method == "bootstrap"


@pytest.mark.parametrize("options", [{}, {"method": "bootstrap"}, {"sample_weight": B}])
def test_models_that_rank_alike_do_not_differ(options):
    test = tpfp.compare(Y, A, np.exp(A), **options)
    assert test.difference == pytest.approx(0, abs=1e-15)
    assert (test.low, test.high, test.std_error, test.p_value) == (0, 0, 0, 1)


@METHODS
def test_one_class_is_nan_with_a_warning(method):
    with pytest.warns(tpfp.UndefinedMetricWarning, match="only one class") as caught:
        results = tpfp.interval(Y * 0, A, method=method), tpfp.compare(Y * 0, A, B, method=method)
    assert [warning.filename for warning in caught] == [__file__] * 2
    for result in results:
        assert np.isnan([v for k, v in vars(result).items() if k not in ("level", "method")]).all()


@METHODS
def test_degenerate_intervals_warn(method):
    with pytest.warns(tpfp.UndefinedMetricWarning, match="no width"):
        perfect = tpfp.interval(Y, Y + B / 2, method=method)
    assert (perfect.value, perfect.low, perfect.high, perfect.std_error) == (1, 1, 1, 0)
    with pytest.warns(tpfp.UndefinedMetricWarning, match="negatives are in only 2 rows"):
        scarce = tpfp.interval(np.arange(len(A)) > 1, A, method=method)
    assert scarce.low < scarce.high
