"""A MetricSet gives what `measure` does, for every entry of the table."""

import copy
import json
import pickle
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tpfp
from tests.streaming.test_damage import opened, spoiled
from tests.table.cases import CASES, every_case, near, quietly
from tpfp._runtime import sizes

# Written once; never regenerate it.
SAMPLES = pickle.loads(Path(__file__).with_name("metric_set_version_1.pickle").read_bytes())
PROBA = np.array([[0.7, 0.2, 0.1], [0.1, 0.6, 0.3], [0.2, 0.5, 0.3], [0.3, 0.3, 0.4]])


def streamed(names, batches, **options):
    metrics = tpfp.MetricSet(names, **options)
    for y, scores, *more in batches:
        metrics.update(y, scores, **(more[0] if more else {}))
    return metrics


@every_case
def test_any_split_gives_what_measure_does(case):
    y, z, p = case.data(60, seed=1)
    by_class = np.argsort(y.reshape(60, -1).max(axis=1))[::-1]
    batches = np.split(by_class, [0, 1, 3, 3, 9, 20, 22, 40])
    for scores, logits, w in [
        (z, True, None),
        (p, None, case.weights(np.random.default_rng(0).random(60))),
    ]:
        rows = [
            (y[at], scores[at], {} if w is None else {"sample_weight": w[at]}) for at in batches
        ]
        first, idle, second = (
            streamed(case.name, part, logits=logits, **case.options)
            for part in (rows[:5], [], rows[5:])
        )
        total = pickle.loads(pickle.dumps(idle)).merge(first)
        total.merge(pickle.loads(pickle.dumps(second))).merge(idle)
        expected = case.measure(y, scores, logits=logits, sample_weight=w)
        assert quietly(total.result) == {case.name: near(expected)}


@pytest.mark.parametrize("form", ["column", "classes", "labels"])
@pytest.mark.parametrize("room", [0, 200, sizes.CACHE_ROWS])
@pytest.mark.parametrize("by_query", [False, True])
def test_all_names_at_once(form, room, by_query, monkeypatch):
    cases = [case for case in CASES if case.form == form and (case.takes_query or not by_query)]
    names, options = [case.name for case in cases], {"logits": True, **cases[0].options}
    y, z, _ = cases[0].data(120, seed=1)
    query = np.arange(120) // 10 if by_query else None
    expected = quietly(tpfp.measure, y, z, names, query=query, **options)
    monkeypatch.setattr(sizes, "CACHE_ROWS", room)
    metrics = tpfp.MetricSet(names, whole_queries=True, **options)
    for at in np.split(np.arange(120), 6):
        labels, scores = y[at], z[at]
        metrics.update(labels, scores, query=query[at] % 2 if by_query else None)
        labels[:], scores[:] = 1, np.nan  # a loop may use its buffers again
        if at[0] == 40:
            metrics.load_state_dict(metrics.state_dict())
    assert quietly(metrics.result) == near(expected)
    assert [*quietly(metrics.result)] == names


@pytest.mark.parametrize("labels", [None, ["eel", "cat", "dog", "a longer name"]])
def test_predicted_labels_may_bring_new_classes(labels):
    y, predicted = np.random.default_rng(0).choice(["cat", "dog", "eel"], (2, 30)).tolist()
    y, predicted = [*sorted(y), "a longer name"], [*predicted, "a longer name"]
    names = ["accuracy", "f1_macro", "mcc"]
    rows = [(y[i : i + 2], predicted[i : i + 2]) for i in range(0, 31, 2)]
    metrics = pickle.loads(pickle.dumps(streamed(names, rows, labels=labels)))
    assert metrics.result() == near(tpfp.measure(y, predicted, names, labels=labels))


def test_the_columns_keep_their_classes():
    y = np.array(["a", "b", "c", "b"])
    expected = tpfp.measure(y, PROBA, ["log_loss", "f1_macro"])
    in_order = streamed([*expected], [(y[:3], PROBA[:3]), (y[3:], PROBA[3:])])
    frame = pd.DataFrame(PROBA, columns=["a", "b", "c"])
    by_name = streamed([*expected], [(y[:1], frame[:1]), (y[1:], frame[1:][["c", "a", "b"]])])
    assert in_order.result() == by_name.result() == near(expected)
    with pytest.raises(ValueError, match="pass labels"):
        streamed("log_loss", [(y[:2], PROBA[:2])])
    with pytest.raises(ValueError, match="not among the labels"):
        in_order.update(["b", "c", "d"], PROBA[:3])
    with pytest.raises(ValueError, match=r"\[1, 2, 3\], but earlier ones were for \[0, 1, 2\]"):
        streamed("log_loss", [([1, 2], PROBA[:2]), ([1, 2, 3], PROBA[:3])])


def test_the_positive_class_is_judged_by_all_batches():
    rows = [([label], [label / 20]) for label in range(12)]
    assert streamed("roc_auc", rows, pos_label=11).result() == {"roc_auc": 1}
    assert copy.copy(streamed("roc_auc", rows[::-1], pos_label=11)).result() == {"roc_auc": 1}
    with pytest.raises(ValueError, match="pos_label=12 is not among"):
        streamed("roc_auc", rows, pos_label=12).result()
    with pytest.raises(ValueError, match="Pass pos_label"):
        streamed("log_loss", [([0, 1], [0.1, 0.2]), ([-1, 1], [0.1, 0.2])])


@pytest.mark.parametrize(
    ("batch", "message"),
    [
        (([0, 7], PROBA[:2]), "holds"),
        (([0, 1], PROBA[:2] * [[1], [np.nan]]), "1 missing value .* at row 1"),
        (([0, 1], PROBA[:2] * 3), "no probability"),
        (([0, 1], np.full((2, 4), 0.25)), "earlier ones were for"),
        (([0, 1], [0.2, 0.4]), "in one form"),
        (([0, 1], PROBA[:2], {"query": [0, 0]}), "Only some batches"),
        (([0, 1], PROBA[:2], {"sample_weight": [1, -1]}), "not negative"),
        (([0, 1], PROBA[:2], {"sample_weight": [4e299, 4e299]}), "add up to more"),
    ],
)
def test_a_bad_batch_changes_nothing(batch, message):
    names = ["accuracy", "f1_macro", "log_loss", "roc_auc", "roc_auc_micro"]
    metrics = streamed(names, [([0, 1, 2, 2], PROBA)] * 3)
    with pytest.raises(ValueError, match=message):
        metrics.update(*batch[:2], **dict(*batch[2:]))
    assert metrics.result() == near(tpfp.measure([0, 1, 2, 2], PROBA, names))


def test_no_rows_are_no_result():
    nothing = [([], []), (np.empty((0, 5)), np.empty((0, 5, 3))), ([-100], PROBA[:1])]
    metrics = streamed("accuracy", nothing, ignore_index=-100)
    with pytest.raises(ValueError, match="empty"):
        metrics.result()
    metrics.update([0], PROBA[:1])
    metrics.reset()
    metrics.update([0, 1], [0.2, 0.1])  # another form is then welcome
    assert metrics.result() == {"accuracy": 0.5}


def test_only_sets_of_the_same_metrics_merge():
    for other in (tpfp.MetricSet("f1"), tpfp.MetricSet("accuracy", logits=True)):
        with pytest.raises(ValueError, match="differ in"):
            tpfp.MetricSet("accuracy").merge(other)
    with pytest.raises(ValueError, match="saved with metrics"):
        tpfp.MetricSet("accuracy").load_state_dict(tpfp.MetricSet("f1").state_dict())


def test_the_state_does_not_grow_with_the_rows():
    rng = np.random.default_rng(0)
    bounded = tpfp.MetricSet(["roc_auc", "f1", "log_loss"], logits=True, max_thresholds=500)
    y = rng.integers(0, 2, (40, 1000))
    z = y + rng.normal(size=y.shape)
    for batch in zip(y, z, strict=True):
        bounded.update(*batch)
    assert len(pickle.dumps(bounded)) < 20_000
    exact = tpfp.roc_auc_score(y.ravel(), z.ravel())
    assert bounded.result()["roc_auc"] == pytest.approx(exact, abs=1e-3)
    tokens = streamed(["accuracy", "log_loss"], [([7], rng.random((1, 50_000)))], logits=True)
    assert len(pickle.dumps(tokens)) < 5_000


@pytest.mark.parametrize("name", SAMPLES)
def test_version_1_still_loads_and_goes_on(name):
    options, rows, state, unpickled = SAMPLES[name].values()
    rows, loaded = json.loads(rows), tpfp.MetricSet(options["metrics"])
    loaded.load_state_dict(state)
    expected = near(quietly(tpfp.measure, **rows, **options))
    assert quietly(loaded.result) == quietly(unpickled.result) == expected
    # The new rows tie with no old one, as a softmax's last bit may differ between machines.
    more = rows | {"y_score": (np.array(rows["y_score"][::-1]) * 1.037).tolist()}
    loaded.update(**more)
    both = {key: rows[key] + more[key] for key in rows}
    both |= {"query": np.arange(40) // 10} if "query" in rows else {}
    assert quietly(loaded.result) == near(quietly(tpfp.measure, **both, **options))


@pytest.mark.parametrize("name", SAMPLES)
def test_spoiled_state_is_refused_or_usable(name):
    rng, metrics, refused = np.random.default_rng(0), SAMPLES[name]["set"], 0
    parts, before = opened(metrics), quietly(metrics.result)
    for _ in range(150):
        target = copy.copy(metrics)
        try:
            target.load_state_dict(spoiled(rng, *parts))
        except ValueError:
            refused += 1
            assert quietly(target.result) == before
        else:
            with suppress(ValueError), np.errstate(all="ignore"):
                assert [*quietly(target.merge(target).result)] == [*before]
    assert 75 < refused < 150
