"""Every metric gives one answer, whichever way it is asked.

`measure` of a single name is the reference here; tests/table holds it against brute force.
"""

import io
import json
import math
import pickle
from contextlib import redirect_stdout, suppress
from functools import cache, partial
from importlib import import_module
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pytest

import tpfp
from tpfp._cli.commands import run
from tpfp._table import find_metric

pytestmark = pytest.mark.filterwarnings("ignore::tpfp.UndefinedMetricWarning")

TABLE = {key: column.tolist() for key, column in tpfp.list_metrics().items()}
ROWS = 60
HALVES = slice(0, ROWS // 2), slice(ROWS // 2, ROWS)


def spellings():
    for name, takes_average in zip(TABLE["name"], TABLE["averages"], strict=True):
        yield name
        stem, at, number = name.partition("@")
        for average in ("macro", "micro", "weighted") if takes_average else ():
            yield f"{stem}_{average}{at}{number}"


NAMES = list(spellings())


def parse(name):
    """Return the stem, the average or None, and the number or None."""
    word, _, number = name.partition("@")
    stem, _, average = word.rpartition("_")
    if average not in ("macro", "micro", "weighted"):
        return word, None, number or None
    return stem, average, number or None


class Form(NamedTuple):
    """`options` hold for all batches, and `columns` have a value for each row."""

    kind: str
    y: Any
    score: Any
    options: dict
    columns: dict

    @property
    def keywords(self):
        return self.options | self.columns

    @property
    def is_numeric(self):
        return self.y.dtype.kind != "U"

    def feed(self, accumulator, rows=slice(None)):
        columns = {name: column[rows] for name, column in self.columns.items()}
        accumulator.update(self.y[rows], self.score[rows], **columns)
        return accumulator

    def predicted(self):
        if self.kind == "predicted":
            return self.score
        if self.kind != "classes":
            return (self.score >= (0 if self.options.get("logits") else 0.5)).astype(int)
        classes = np.array(getattr(self.score, "columns", range(self.score.shape[1])))
        return classes[np.asarray(self.score).argmax(axis=1)]


def make_forms():
    rng = np.random.default_rng(0)
    y = rng.integers(0, 2, ROWS)
    z = (y + rng.normal(-0.5, 1, ROWS)).round(1)  # with ties
    p = 1 / (1 + np.exp(-z))
    classes = rng.permutation(ROWS) % 7
    odds = np.exp(rng.normal(0, 1, (ROWS, 7)) + 1.5 * np.eye(7)[classes])
    by_class = odds / odds.sum(axis=1, keepdims=True)
    animals = np.array(["dog", "cat", "eel", "ant", "owl", "bee", "fox"])
    labels = rng.integers(0, 2, (ROWS, 3))
    by_label = (0.3 * labels + rng.uniform(0.01, 0.69, labels.shape)).round(2)
    weighted = {"sample_weight": rng.uniform(0.5, 2, ROWS) * (np.arange(ROWS) % 7 > 0)}
    multilabel = {"task": "multilabel"}
    return {
        "probabilities": Form("binary", y, p, {}, {}),
        "weights": Form("binary", y, p, {}, weighted),
        "logits": Form("binary", y, z, {"logits": True}, {}),
        "all positive": Form("binary", np.ones(ROWS, int), p, {}, {}),
        "queries": Form("queries", y, p, {}, {"query": np.arange(ROWS) // 15}),
        "two predicted labels": Form("predicted", y, (p >= 0.5).astype(int), {}, {}),
        "predicted text": Form("predicted", animals[classes], animals[odds.argmax(1)], {}, {}),
        "class scores": Form("classes", classes, by_class, {}, {}),
        "weighted class logits": Form("classes", classes, np.log(odds), {"logits": True}, weighted),
        "named columns": Form(
            "classes", animals[classes], pd.DataFrame(by_class, columns=animals), {}, {}
        ),
        "multilabel": Form("multilabel", labels, by_label, multilabel, {}),
        "weighted multilabel": Form("multilabel", labels, by_label, multilabel, weighted),
    }


FORMS = make_forms()


@cache
def reference(form_name):
    """Return the value of each name that `measure` takes in this form."""
    form, values = FORMS[form_name], {}
    for name in NAMES:
        with suppress(ValueError, UserWarning):
            values[name] = tpfp.measure(form.y, form.score, name, **form.keywords)
    return values


def near(expected):
    return pytest.approx(expected, rel=1e-11, abs=1e-13, nan_ok=True)


def integration(name):
    pytest.importorskip("torchmetrics" if name == "torch" else name)
    return import_module(f"tpfp.integrations.{name}")


# A route takes a form and the names that `measure` takes for it. It returns their values by name,
# or those of them that it has a word for.
ROUTES = {}


def route(serves=lambda form: True):
    def register(function):
        ROUTES[function.__name__] = function, serves
        return function

    return register


@route()
def measure_all_at_once(form, names):
    return tpfp.measure(form.y, form.score, names, **form.keywords)


@route()
def metric_set_of_one(form, names):
    return {name: form.feed(tpfp.MetricSet(name, **form.options)).result()[name] for name in names}


@route()
def metric_set_split(form, names):
    metrics = tpfp.MetricSet(names, **form.options)
    return form.feed(form.feed(metrics, HALVES[0]), HALVES[1]).result()


@route()
def metric_set_merged(form, names):
    first, second = (form.feed(tpfp.MetricSet(names, **form.options), rows) for rows in HALVES)
    return first.merge(second).result()


@route()
def metric_set_saved(form, names):
    state = form.feed(tpfp.MetricSet(names, **form.options), HALVES[0]).state_dict()
    restored = tpfp.MetricSet(names, **form.options)
    restored.load_state_dict(state)
    return pickle.loads(pickle.dumps(form.feed(restored, HALVES[1]))).result()


def by_methods(result, names):
    """Ask a result for each name that it has a method for."""
    values = {}
    for name in names:
        stem, average, number = parse(name)
        method = getattr(result, stem, None)
        if isinstance(result, tpfp.ThresholdCounts) and average:
            continue
        if stem == "partial_auc" and method:
            values[name] = method(fpr=(0, float(number)), standardized=True)
        elif method and (number is None or stem == "fbeta"):
            arguments = [float(number)] if number else []
            values[name] = method(*arguments, **{"average": average} if average else {})
    return values


@route(lambda form: form.kind == "binary")
def evaluate(form, names):
    return by_methods(tpfp.evaluate(form.y, form.score, **form.columns), names)


@route(lambda form: form.kind in ("binary", "predicted", "classes"))
def confusion(form, names):
    labels = [0, 1] if form.kind == "binary" else None
    return by_methods(
        tpfp.confusion(form.y, form.predicted(), labels=labels, **form.columns), names
    )


@route(lambda form: form.kind != "queries")
def accumulators(form, names):
    make = {
        "binary": tpfp.Accumulator,
        "predicted": tpfp.ConfusionAccumulator,
        "classes": partial(tpfp.MulticlassAccumulator, **form.options),
        "multilabel": tpfp.MultilabelAccumulator,
    }[form.kind]
    first, second = (form.feed(make(), rows) for rows in HALVES)
    return by_methods(first.merge(second).result(), names)


RATES = {
    "precision": tpfp.precision_score,
    "recall": tpfp.recall_score,
    "f1": tpfp.f1_score,
    "dice": tpfp.f1_score,
    "iou": tpfp.jaccard_score,
}
OF_LABELS = {
    "accuracy": tpfp.accuracy_score,
    "error_rate": tpfp.error_rate,
    "balanced_accuracy": tpfp.balanced_accuracy_score,
    "mcc": tpfp.matthews_corrcoef,
    "kappa": tpfp.cohen_kappa_score,
}


# Where a value is undefined, these functions keep scikit-learn's conventions.
@route(lambda form: form.kind != "queries" and len(np.unique(form.y)) > 1)
def scikit_learns_functions_of_labels(form, names):
    values = {}
    for name in names:
        stem, average, number = parse(name)
        if name in OF_LABELS:
            function = OF_LABELS[name]
        elif stem == "fbeta":
            function = partial(tpfp.fbeta_score, beta=float(number), average=average or "binary")
        elif stem in RATES and number is None:
            function = partial(RATES[stem], average=average or "binary")
        else:
            continue
        values[name] = function(form.y, form.predicted(), **form.columns)
    return values


@route(lambda form: form.kind not in ("queries", "predicted") and not form.options.get("logits"))
def scikit_learns_functions_of_scores(form, names):
    functions = {}
    for name in names:
        stem, average, number = parse(name)
        averaged = {"average": average or "macro"}
        if average and form.kind == "binary":  # scikit-learn ignores it there
            continue
        if stem == "roc_auc":
            functions[name] = partial(tpfp.roc_auc_score, multi_class="ovr", **averaged)
        elif stem == "partial_auc" and form.kind != "classes":
            functions[name] = partial(tpfp.roc_auc_score, max_fpr=float(number), **averaged)
        elif stem == "average_precision" and number is None:
            functions[name] = partial(tpfp.average_precision_score, **averaged)
        elif stem == "accuracy" and number:
            functions[name] = partial(tpfp.top_k_accuracy_score, k=int(number))
    if form.kind != "multilabel":
        functions["log_loss"] = partial(tpfp.log_loss, labels=np.union1d(form.y, form.predicted()))
        functions["brier"] = tpfp.brier_score_loss
    return {name: call(form.y, form.score, **form.columns) for name, call in functions.items()}


@route(lambda form: form.kind == "queries")
def scikit_learns_ndcg(form, names):
    lists = form.y.reshape(4, -1), form.score.reshape(4, -1)
    return {"ndcg": tpfp.ndcg_score(*lists), "ndcg@10": tpfp.ndcg_score(*lists, k=10)}


@route()
def by_group(form, names):
    table = tpfp.by_group(form.y, form.score, [0] * ROWS, metrics=names, **form.keywords).to_dict()
    return {name: table[name].item() for name in names}


@route(lambda form: form.kind == "binary")
def by_group_by_default(form, names):
    table = tpfp.by_group(form.y, form.score, [0] * ROWS, **form.keywords).to_dict()
    return {name: table[name].item() for name in names if name in table}


def unaveraged(names):
    """One spelling of each metric, for the slow routes."""
    return list({parse(name)[::2]: name for name in reversed(names)}.values())


@route()
def interval(form, names):
    ask = partial(tpfp.interval, form.y, form.score, n_resamples=50, rng=0, **form.keywords)
    return {name: ask(metric=name).value for name in unaveraged(names)}


@route()
def compare(form, names):
    scores = form.score, form.score
    ask = partial(tpfp.compare, form.y, *scores, n_resamples=50, rng=0, **form.keywords)
    results = {name: ask(metric=name) for name in unaveraged(names)}
    assert [r.value_b for r in results.values()] == near([r.value_a for r in results.values()])
    return {name: result.value_a for name, result in results.items()}


def through_torch(metric, form):
    tensor = import_module("torch").tensor
    for rows in HALVES:
        columns = {name: tensor(column[rows]) for name, column in form.columns.items()}
        metric.update(tensor(form.score[rows]), tensor(form.y[rows]), **columns)
    return metric.compute()


@route(lambda form: form.is_numeric)
def torch_metric(form, names):
    make = partial(integration("torch").Metric, **form.options)
    return {name: through_torch(make(name), form).item() for name in names}


@route(lambda form: form.is_numeric)
def torch_collection(form, names):
    values = through_torch(integration("torch").metric_collection(names, **form.options), form)
    return {name: values[name.replace(".", "_")].item() for name in names}


class Model:
    """Predicts the form's scores."""

    def __init__(self, form):
        self.predict = lambda X: form.predicted()
        scores = np.c_[1 - form.score, form.score] if form.score.ndim == 1 else form.score
        self.predict_proba = lambda X: np.asarray(scores)
        self.classes_ = np.array(getattr(scores, "columns", range(scores.shape[1])))


@route(lambda form: form.kind != "predicted" and not form.options.get("logits"))
def scorer(form, names):
    directions = zip(TABLE["name"], TABLE["higher_is_better"], strict=True)
    losses = {parse(name)[0] for name, higher in directions if higher is False}
    values = {}
    # As in scikit-learn, a metric of a continuous target takes `predict`, not probabilities.
    for name in filter(lambda name: find_metric(name).uses_classes, names):
        value = integration("sklearn").scorer(name)(Model(form), None, form.y, **form.columns)
        values[name] = -value if parse(name)[0] in losses else value
    return values


@route()
def dask(form, names):
    measure = integration("dask").measure

    def chunked(rows):
        if isinstance(rows, pd.DataFrame):
            return import_module("dask.dataframe").from_pandas(rows, chunksize=25)
        return import_module("dask.array").from_array(rows, chunks=(25, *rows.shape[1:]))

    columns = {name: chunked(column) for name, column in form.columns.items()}
    with import_module("dask").config.set(scheduler="synchronous"):
        return measure(chunked(form.y), chunked(form.score), names, **form.options, **columns)


@route(lambda form: form.kind != "multilabel")
def command(form, names):
    names = unaveraged(names)
    if form.kind == "predicted":  # `measure` also ranks 0 and 1 as scores, but --pred never does
        of_labels = {parse(name)[::2] for name in reference("predicted text")}
        names = [name for name in names if parse(name)[::2] in of_labels]
    frame = pd.DataFrame(form.score).add_prefix("p_").assign(label=form.y, **form.columns)
    options = {"classes": ["--class-scores", "p_*"], "predicted": ["--pred", "p_0"]}.get(
        form.kind, ["--score", "p_0"]
    )
    options += ["--logits"] * ("logits" in form.options)
    options += ["--weight", "sample_weight"] * ("sample_weight" in form.columns)
    options += ["--query", "query"] * ("query" in form.columns)
    options += [f"--metric={name}" for name in names]
    with TemporaryDirectory() as folder, redirect_stdout(io.StringIO()) as output:
        frame.to_csv(f"{folder}/p.csv", index=False)
        assert run(["report", f"{folder}/p.csv", "--json", *options]) == 0
    (model,) = json.loads(output.getvalue())["models"].values()
    values = model["metrics"]
    return {name: math.nan if values[name] is None else values[name] for name in names}


@pytest.mark.parametrize(
    ("route_name", "form_name"),
    [(r, f) for r, (_, serves) in ROUTES.items() for f, form in FORMS.items() if serves(form)],
)
def test_every_route_gives_the_value_of_measure(route_name, form_name):
    expected = reference(form_name)
    values = ROUTES[route_name][0](FORMS[form_name], list(expected))
    assert values
    assert values == near({name: expected[name] for name in values})


def test_every_metric_is_asked_and_has_a_value_in_some_form():
    defined = {name for form in FORMS for name, v in reference(form).items() if not math.isnan(v)}
    assert defined == set(NAMES)


@pytest.mark.parametrize("form_name", FORMS)
def test_a_metric_set_refuses_what_measure_refuses(form_name):
    form = FORMS[form_name]
    for name in sorted({*NAMES} - {*reference(form_name)}):
        with pytest.raises((ValueError, UserWarning), match=r"\w"):
            form.feed(tpfp.MetricSet(name, **form.options)).result()


@pytest.mark.parametrize("form_name", ["probabilities", "weights"])
def test_best_finds_the_threshold_that_measure_ranks_first(form_name):
    form = FORMS[form_name]
    counts = tpfp.evaluate(form.y, form.score, **form.columns)
    directions = dict(zip(TABLE["name"], TABLE["higher_is_better"], strict=True))
    names = [name for name in reference(form_name) if directions.get(name) is not None]
    by_threshold = {
        cut: tpfp.measure(form.y, form.score, names, threshold=cut, **form.columns)
        for cut in counts.thresholds.tolist()
    }
    table = pd.DataFrame(by_threshold.values(), by_threshold)
    of_labels = table.columns[table.nunique() > 1]
    assert {"f1", "iou", "error_rate"} <= {*of_labels}
    for name in of_labels:
        point = counts.best(name)
        assert point.value == near(table[name].max() if directions[name] else table[name].min())
        if point.threshold != math.inf:
            assert point.value == near(table[name][point.threshold])
