"""Scorers ask each kind of model for the right thing."""

import pickle
from pathlib import Path

import numpy as np
import pytest
import sklearn
from sklearn import metrics
from sklearn.datasets import make_classification, make_multilabel_classification
from sklearn.ensemble import IsolationForest, RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV, TunedThresholdClassifierCV, cross_validate
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import tpfp
from tests.table.cases import CASES, near, quietly
from tpfp._table import find_metric
from tpfp.integrations.sklearn import scorer

RELEASED = pickle.loads(Path(__file__).with_name("estimators_0.2.pickle").read_bytes())


def data(classes):
    return make_classification(300, n_informative=8, n_classes=classes, random_state=0)


@pytest.mark.parametrize("form", ["column", "classes", "labels"])
def test_every_name_in_its_direction(form):
    if form == "labels":
        x, y = make_multilabel_classification(200, n_classes=3, random_state=0)
        model, options = OneVsRestClassifier(LogisticRegression()).fit(x, y), {"task": "multilabel"}
    else:
        x, y = data(2 if form == "column" else 7)
        model, options = LogisticRegression().fit(x, y), {}
    proba = model.predict_proba(x)[:, 1 if form == "column" else slice(None)]
    for name in (case.name for case in CASES if case.form == form):
        sign = -1 if find_metric(name).entry.higher_is_better is False else 1
        expected = sign * quietly(tpfp.measure, y, proba, name, **options)
        assert quietly(scorer(name), model, x, y) == near(expected), name


@pytest.mark.parametrize("names", [(0, 1, 2), (0.0, 1.0, 2.0), ("c", "a", "b")])
def test_scorers_equal_their_namesakes(names):
    x, y = data(3)
    y = np.array(names)[y]
    model = LogisticRegression().fit(x, y)
    theirs = {"f1_macro": "f1_macro", "log_loss": "neg_log_loss", "roc_auc": "roc_auc_ovr"}
    for ours, name in (theirs | {"accuracy@2": "top_k_accuracy"}).items():
        assert scorer(ours)(model, x, y) == near(metrics.get_scorer(name)(model, x, y))


@pytest.mark.parametrize("order", [1, -1])
def test_scorers_in_a_dict_do_not_disturb_each_other(order):
    x, y = data(2)
    model = LogisticRegression().fit(x, y)
    named = [("rare", scorer("average_precision", pos_label=0)), ("theirs", "roc_auc")]
    named += [("loss", scorer("log_loss", pos_label=0)), ("brier", "neg_brier_score")]
    named += [
        (
            "their rare",
            metrics.make_scorer(
                metrics.average_precision_score, response_method="decision_function", pos_label=1
            ),
        ),
        ("ours", scorer()),
    ]
    alone = {name: metrics.check_scoring(model, one)(model, x, y) for name, one in named}
    assert metrics.check_scoring(model, dict(named[::order]))(model, x, y) == near(alone)
    assert alone["loss"] == near(-metrics.log_loss(y, model.predict_proba(x)))


def test_an_outlier_detector_from_either_side():
    rng = np.random.default_rng(0)
    x, y = np.r_[rng.normal(0, 1, (90, 2)), rng.normal(0, 6, (10, 2))], np.repeat([1, -1], [90, 10])
    model = IsolationForest(n_estimators=20, random_state=0).fit(x)
    inlying = model.decision_function(x)
    assert scorer()(model, x, y) == scorer(pos_label=-1)(model, x, y) > 0.9
    expected = metrics.average_precision_score(y == -1, -inlying)
    assert scorer("average_precision", pos_label=-1)(model, x, y) == near(expected)
    assert scorer("f1", pos_label=-1)(model, x, y) == near(
        metrics.f1_score(y, model.predict(x), pos_label=-1)
    )
    with pytest.warns(UserWarning, match="inliers higher"):
        scorer()(model, x, y == -1)


def test_a_regressor_ranks_by_its_predictions():
    x, y = data(2)
    model = LinearRegression().fit(x, y)
    assert scorer()(model, x, y) == near(metrics.roc_auc_score(y, model.predict(x)))


@pytest.mark.parametrize("classes", [3, 4])
def test_columns_for_pairs_of_classes_are_refused(classes):
    x, y = data(classes)
    pairwise = make_pipeline(StandardScaler(), SVC(decision_function_shape="ovo"))
    for model in (pairwise, GridSearchCV(pairwise, {"svc__C": [1]}, cv=2)):
        with pytest.raises(ValueError, match="each pair"):
            scorer()(model.fit(x, y), x, y)
    assert scorer()(OneVsRestClassifier(pairwise).fit(x, y), x, y) > 0.9


def test_a_fold_that_lacks_a_class():
    x, y = data(4)
    model, fold = LogisticRegression().fit(x, y), y != 1
    proba = model.predict_proba(x[fold])
    with pytest.warns(tpfp.UndefinedMetricWarning, match=r"leaves \[1\] out"):
        value = scorer()(model, x[fold], y[fold])
    assert value == near(
        np.mean([metrics.roc_auc_score(y[fold] == c, proba[:, c]) for c in (0, 2, 3)])
    )
    assert scorer("log_loss")(model, x[fold], y[fold]) == near(
        -metrics.log_loss(y[fold], proba, labels=range(4))
    )


def test_a_forest_gives_a_matrix_for_each_label():
    x, y = make_multilabel_classification(200, n_classes=3, random_state=0)
    model = RandomForestClassifier(5, max_depth=3, random_state=0).fit(x, y)
    assert scorer()(model, x, y) == near(metrics.get_scorer("roc_auc")(model, x, y))


def test_weights_reach_the_scorer_with_and_without_routing():
    x, y = data(2)
    weight = np.random.default_rng(0).random(len(y))

    def search(scoring, model):
        found = GridSearchCV(model, {"C": [1]}, cv=2, scoring={"auc": scoring}, refit=False)
        return found.fit(x, y, sample_weight=weight).cv_results_["mean_test_auc"]

    assert search(scorer(), LogisticRegression()) == near(search("roc_auc", LogisticRegression()))
    with sklearn.config_context(enable_metadata_routing=True):
        model = LogisticRegression().set_fit_request(sample_weight=False)
        ours, theirs = (
            s.set_score_request(sample_weight=True)
            for s in (scorer(), metrics.get_scorer("roc_auc"))
        )
        ours = pickle.loads(pickle.dumps(ours))
        found = cross_validate(
            model, x, y, scoring={"a": ours, "b": theirs}, params={"sample_weight": weight}
        )
    assert found["test_a"] == near(found["test_b"])


def test_a_threshold_can_be_tuned():
    x, y = data(2)
    ours, theirs = (
        TunedThresholdClassifierCV(LogisticRegression(), scoring=s, cv=2, thresholds=9).fit(x, y)
        for s in (scorer("f1"), "f1")
    )
    assert ours.best_threshold_ == near(theirs.best_threshold_)


def test_a_scorer_pickled_by_the_release():
    x, y = data(2)
    model = LogisticRegression().fit(x, y)
    expected = metrics.average_precision_score(1 - y, -model.decision_function(x))
    assert pickle.loads(RELEASED["scorer"])(model, x, y) == near(expected)


def test_a_regressor_is_scored_on_what_it_predicts():
    from sklearn.linear_model import LinearRegression

    rng = np.random.default_rng(0)
    rows = rng.standard_normal((50, 2))
    for target in (rows[:, 0] + rng.standard_normal(50), 3.0 * (rows[:, 0] > 0)):
        model = LinearRegression().fit(rows, target)
        assert scorer("r2")(model, rows, target) == near(model.score(rows, target))
        assert scorer("mae")(model, rows, target) == near(
            -np.abs(model.predict(rows) - target).mean()
        )
