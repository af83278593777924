"""What the boosters hand over, and which way they stop."""

import pickle

import numpy as np
import pytest
from sklearn import metrics

import tpfp
from tests.integrations.test_estimators import halves, library
from tests.integrations.test_scorers import RELEASED
from tests.table.cases import CASES, near, quietly
from tpfp._table import find_metric

SILENT = {"verbose": -1}
SIZES = [30, 70, 100, 150, 250]
QUERY = np.repeat(range(5), SIZES)


@pytest.mark.parametrize("form", ["column", "classes"])
def test_every_name_in_its_direction(form):
    (lightgbm, for_lightgbm), (xgboost, for_xgboost) = library("lightgbm"), library("xgboost")
    for case in (case for case in CASES if case.form == form):
        y, z, p = case.data()
        higher, expected = (
            find_metric(case.name).entry.higher_is_better is not False,
            case.measure(y, p),
        )
        data, matrix = (
            lightgbm.Dataset(z.reshape(len(y), -1), y, params=SILENT).construct(),
            xgboost.DMatrix(z.reshape(len(y), -1), y),
        )
        assert quietly(for_lightgbm.feval(case.name), p, data)[1:] == (near(expected), higher)
        name, value = quietly(for_xgboost.custom_metric(case.name, logits=True), z, matrix)
        assert value == near(expected)
        stopping = xgboost.callback.EarlyStopping(rounds=1)
        stopping.after_iteration(xgboost.Booster(), 0, {"valid": {name: [value]}})
        assert stopping.maximize == higher, name


def by_query(y, scores, weights):
    each = [metrics.roc_auc_score(y[q == QUERY], scores[q == QUERY]) for q in range(5)]
    return np.average(each, weights=weights)


@pytest.mark.parametrize("weights", [None, [1.0, 2, 0, 4, 9]])
def test_xgboost_groups_have_the_weights(weights):
    (xgboost, ours), log = library("xgboost"), {}
    (x, y), *_ = halves(2)
    data = xgboost.DMatrix(x, y, group=SIZES, weight=weights)
    options = {"objective": "rank:pairwise", "nthread": 1, "max_depth": 1}
    model = xgboost.train(
        options,
        data,
        3,
        evals=[(data, "v")],
        custom_metric=ours.custom_metric(),
        evals_result=log,
        verbose_eval=False,
    )
    assert log["v"]["auc_tpfp"][-1] == pytest.approx(
        by_query(y, model.predict(data), weights), abs=1e-6
    )


@pytest.mark.parametrize("interface", ["native", "scikit-learn"])
def test_lightgbm_groups(interface):
    (lightgbm, ours), log = library("lightgbm"), {}
    (x, y), *_ = halves(2)
    weights, options = (
        np.array([1.0, 2, 3, 4, 9]),
        {"verbose": -1, "n_jobs": 1, "metric": "None", "max_depth": 1},
    )
    callbacks = [lightgbm.record_evaluation(log)]
    if interface == "native":
        data = lightgbm.Dataset(x, y, group=SIZES, weight=weights[QUERY])
        model = lightgbm.train(
            options | {"objective": "lambdarank"},
            data,
            3,
            [data],
            feval=ours.feval(),
            callbacks=callbacks,
        )
    else:
        model = lightgbm.LGBMRanker(n_estimators=3, **options)
        model.fit(
            x,
            y,
            group=SIZES,
            eval_X=x.copy(),
            eval_y=y,
            eval_group=[SIZES],
            eval_sample_weight=[weights[QUERY]],
            eval_metric=ours.eval_metric(),
            callbacks=callbacks,
        )
    (history,) = log.values()
    assert history["auc_tpfp"][-1] == near(by_query(y, model.predict(x), weights))


def test_ndcg_is_each_boosters_own():
    (lightgbm, for_lightgbm), (xgboost, for_xgboost) = library("lightgbm"), library("xgboost")
    (x, _), *_ = halves(2)
    grades, weights, log = (
        (x[:, 0] > 0) + 2 * (x[:, 1] + x[:, 2] > 1),
        np.array([1.0, 2, 3, 4, 9]),
        {},
    )
    margin = np.random.default_rng(0).normal(0, 1, len(x))  # so that no scores tie
    data = lightgbm.Dataset(x, grades, group=SIZES, weight=weights[QUERY], init_score=margin)
    options = SILENT | {"objective": "lambdarank", "eval_at": 10, "n_jobs": 1}
    lightgbm.train(
        options,
        data,
        2,
        [data],
        feval=for_lightgbm.feval("ndcg_exp@10"),
        callbacks=[lightgbm.record_evaluation(log)],
    )
    assert log["training"]["ndcg_exp@10_tpfp"] == pytest.approx(
        log["training"]["ndcg@10"], abs=1e-6
    )
    data, log = xgboost.DMatrix(x, grades, group=SIZES, weight=weights, base_margin=margin), {}
    options = {"objective": "rank:ndcg", "eval_metric": "ndcg@10", "nthread": 1, "max_depth": 1}
    xgboost.train(
        options,
        data,
        2,
        evals=[(data, "v")],
        custom_metric=for_xgboost.custom_metric("ndcg_exp@10"),
        evals_result=log,
        verbose_eval=False,
    )
    assert log["v"]["ndcg_exp@10_tpfp"] == pytest.approx(log["v"]["ndcg@10"], abs=1e-6)


def test_labels_from_softmax_are_not_scores():
    xgboost, ours = library("xgboost")
    (x, y), *_ = halves(3)

    def train(metric, y=y):
        data, log = xgboost.DMatrix(x, y), {}
        options = {
            "objective": "multi:softmax",
            "num_class": y.max() + 1,
            "nthread": 1,
            "max_depth": 2,
        }
        model = xgboost.train(
            options,
            data,
            2,
            evals=[(data, "v")],
            custom_metric=ours.custom_metric(metric),
            evals_result=log,
            verbose_eval=False,
        )
        return [*log["v"].values()][-1][-1], model.predict(data)

    value, predicted = train("f1_macro")
    assert value == pytest.approx(metrics.f1_score(y, predicted, average="macro"), abs=1e-6)
    with pytest.raises(ValueError, match="multi:softprob"):
        train("roc_auc")
    with pytest.warns(UserWarning, match="multi:softprob"):
        train("roc_auc", y % 2)


def test_functions_pickled_by_the_release():
    (lightgbm, _), (xgboost, _) = library("lightgbm"), library("xgboost")
    y, p = np.array([1.0, 0, 1, 0]), np.array([0.9, 0.8, 0.7, 0.1])
    old = {name: pickle.loads(stored) for name, stored in RELEASED.items()}
    precision = tpfp.average_precision_score(y, p)
    assert old["feval"](p, lightgbm.Dataset(p[:, None], y, params=SILENT).construct()) == (
        "aucpr_tpfp",
        precision,
        True,
    )
    assert old["lightgbm"](y, p, None) == ("auc_tpfp", 0.75, True)
    assert old["custom_metric"](p, xgboost.DMatrix(p[:, None], y)) == ("aucpr_tpfp", precision)
    assert (old["xgboost"].__name__, old["xgboost"](y, p)) == ("auc_tpfp", 0.75)
