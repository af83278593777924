"""Early stopping and model selection, with the real libraries."""

import pickle
import subprocess
import sys
from importlib import import_module

import numpy as np
import pytest
from sklearn import metrics
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import LinearSVC

from tpfp import UndefinedMetricWarning
from tpfp.integrations.sklearn import scorer

ROUNDS = 60
every_case = pytest.mark.parametrize(
    ("metric", "classes", "weighted"),
    [
        ("roc_auc", 2, False),
        ("roc_auc", 2, True),
        ("average_precision", 2, True),
        ("roc_auc", 3, True),
        ("average_precision", 3, False),
    ],
)


def halves(classes, weighted=False):
    x, y = make_classification(1200, n_informative=8, n_classes=classes, flip_y=0.2, random_state=0)
    weight = np.random.default_rng(0).integers(1, 9, 600).astype(float) if weighted else None
    return (x[:600], y[:600]), (x[600:], y[600:]), weight


def expected(metric, y, scores, weight=None):
    if scores.ndim == 2:
        y, scores = (y, scores[:, 1]) if scores.shape[1] == 2 else (np.eye(3)[y], scores)
    return getattr(metrics, f"{metric}_score")(y, scores, sample_weight=weight)


def assert_stopped_at_the_best(history, best, value):
    assert 0 < best == np.argmax(history) < len(history) - 1 < ROUNDS - 1
    assert history[best] == pytest.approx(value, abs=1e-6)  # XGBoost logs six decimals


def library(name):
    return pytest.importorskip(name), import_module(f"tpfp.integrations.{name}")


@every_case
@pytest.mark.parametrize("interface", ["native", "scikit-learn"])
def test_lightgbm(interface, metric, classes, weighted):
    (lightgbm, ours), log = library("lightgbm"), {}
    train, (x, y), weight = halves(classes, weighted)
    options = {"metric": "None", "verbose": -1, "learning_rate": 0.3, "n_jobs": 1}
    callbacks = [lightgbm.early_stopping(3, verbose=False), lightgbm.record_evaluation(log)]
    if interface == "native":
        many = {"objective": "multiclass", "num_class": 3}
        model = lightgbm.train(
            options | (many if classes > 2 else {"objective": "binary"}),
            lightgbm.Dataset(*train),
            ROUNDS,
            [lightgbm.Dataset(x, y, weight=weight)],
            feval=pickle.loads(pickle.dumps(ours.feval(metric))),
            callbacks=callbacks,
        )
    else:
        model = (
            lightgbm.LGBMClassifier(n_estimators=ROUNDS, **options)
            .fit(
                *train,
                eval_X=x,
                eval_y=y,
                eval_sample_weight=[weight],
                eval_metric=ours.eval_metric(metric),
                callbacks=callbacks,
            )
            .booster_
        )
    (history,) = log["valid_0"].values()
    value = expected(metric, y, model.predict(x), weight)
    assert_stopped_at_the_best(history, model.best_iteration - 1, value)


@every_case
@pytest.mark.parametrize("interface", ["native", "scikit-learn"])
def test_xgboost(interface, metric, classes, weighted):
    (xgboost, ours), log = library("xgboost"), {}
    train, (x, y), weight = halves(classes, weighted)
    if interface == "native":
        many = {"objective": "multi:softprob", "num_class": 3}
        model = xgboost.train(
            {"nthread": 1} | (many if classes > 2 else {"objective": "binary:logistic"}),
            xgboost.DMatrix(*train),
            ROUNDS,
            evals=[(xgboost.DMatrix(x, y, weight=weight), "validation_0")],
            custom_metric=ours.custom_metric(metric),
            early_stopping_rounds=3,
            evals_result=log,
            verbose_eval=False,
        )
        scores = model[: model.best_iteration + 1].predict(xgboost.DMatrix(x))
    else:
        options = {"n_estimators": ROUNDS, "early_stopping_rounds": 3, "n_jobs": 1}
        model = pickle.loads(
            pickle.dumps(xgboost.XGBClassifier(eval_metric=ours.eval_metric(metric), **options))
        )
        model.fit(*train, eval_set=[(x, y)], sample_weight_eval_set=[weight], verbose=False)
        log, scores = model.evals_result(), model.predict_proba(x)
    *_, history = log["validation_0"].values()
    assert_stopped_at_the_best(history, model.best_iteration, expected(metric, y, scores, weight))


@pytest.mark.parametrize("metric", ["roc_auc", "average_precision"])
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("model", [LinearSVC(), GaussianNB()])
def test_the_scorer_asks_for_scores(model, classes, metric):
    (x, y), *_ = halves(classes)
    words = np.array(["a", "b", "c"])[y]
    model.fit(x, words)
    scores = getattr(model, "decision_function", None) or model.predict_proba
    weight = np.arange(len(y))
    value = scorer(metric)(model, x, words, sample_weight=weight)
    assert value == pytest.approx(expected(metric, y, scores(x), weight), abs=1e-12)
    if classes == 2:
        other = -scores(x) if scores(x).ndim == 1 else scores(x)[:, 0]
        value = scorer(metric, pos_label="a")(model, x, words)
        assert value == pytest.approx(expected(metric, 1 - y, other), abs=1e-12)


@pytest.mark.parametrize("names", [(0, 1), (1, 2), ("a", "b")])
def test_a_fold_without_positives_is_not_a_perfect_one(names):
    (x, y), *_ = halves(2)
    labels = np.array(names)[y]
    model = GaussianNB().fit(x, labels)
    with pytest.warns(UndefinedMetricWarning):
        assert np.isnan(scorer("average_precision")(model, x[y == 0], labels[y == 0]))


def test_the_scorer_works_in_other_processes():
    train, *_ = halves(2)
    options = {"cv": StratifiedKFold(3), "error_score": "raise"}
    ours = cross_val_score(LogisticRegression(), *train, scoring=scorer(), n_jobs=2, **options)
    assert ours == pytest.approx(
        cross_val_score(LogisticRegression(), *train, scoring="roc_auc", **options)
    )


def test_a_misnamed_metric_fails_before_training():
    with pytest.raises(ValueError, match="Did you mean 'roc_auc'"):
        scorer("auc")


@pytest.mark.parametrize(
    "name", ["dask", "lightgbm", "polars", "sklearn", "spark", "torch", "xgboost"]
)
def test_a_missing_library_names_its_extra(name):
    absent = dict.fromkeys([name, f"py{name}", f"{name}metrics"])
    code = f"import sys; sys.modules.update({absent}); import tpfp.integrations.{name}"
    assert (
        f"tpfp[{name}]"
        in subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    )
