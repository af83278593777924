import os
import re
import signal

import numpy as np
import pandas as pd
import pytest

import tpfp
from tests.samples import close, sample
from tests.table.cases import CASES, Case, near, quietly

da, dd = map(pytest.importorskip, ["dask.array", "dask.dataframe"])
distributed = pytest.importorskip("distributed")
from tpfp._streaming import ranges  # noqa: E402
from tpfp._streaming.passes import TwoPass  # noqa: E402
from tpfp.integrations import _chunks, _shuffles  # noqa: E402
from tpfp.integrations import dask as ours  # noqa: E402

AREAS = ["roc_auc_score", "average_precision_score"]


def assert_exact(lazy, eager, **options):
    for name in [*AREAS, "evaluate"]:
        assert getattr(ours, name)(*lazy, **options) == getattr(tpfp, name)(*eager, **options)


@pytest.mark.parametrize("chunks", [(200, 200), (50, 33), (10, 10), ((0, 1, 199, 0), 80)])
@pytest.mark.parametrize(
    "scores", ["smooth", "mostly one value", "constant", "any u8", "edges of f2"]
)
def test_arrays_however_chunked(scores, chunks):
    y, score, _ = sample(scores, n=200)
    assert_exact(
        [da.from_array(a, (c,)) for a, c in zip((y, score), chunks, strict=True)], (y, score)
    )


@pytest.mark.parametrize("weights", ["uniform", "whole with zeros", "huge", "mixed sizes"])
def test_weights(weights):
    y, score, weight = sample(weights=weights)
    weight[10:20] = 0
    lazy = da.from_array(y, 10), da.from_array(score, 25)
    for name in AREAS:
        expected = getattr(tpfp, name)(y, score, sample_weight=weight)
        assert getattr(ours, name)(*lazy, sample_weight=da.from_array(weight, 30)) == close(
            expected
        )
    matrix = ours.confusion(lazy[0], lazy[1] > 0, sample_weight=weight).to_array()
    assert matrix == close(tpfp.confusion(y, score > 0, sample_weight=weight).to_array())


def test_chunks_of_one_class_and_text_labels():
    y, score, _ = sample()
    frame = pd.DataFrame({"y": np.where(np.sort(y), "ok", "fraud"), "score": score})
    lazy = dd.from_pandas(frame, 6)
    assert_exact((lazy.y, lazy[["score"]]), (frame.y, score), pos_label="fraud")
    assert ours.roc_auc_score(lazy.y, lazy.score) == tpfp.roc_auc_score(frame.y, score)
    assert ours.confusion(lazy.y, frame.y.to_numpy()[::-1]) == tpfp.confusion(
        frame.y, frame.y.to_numpy()[::-1]
    )


def test_unknown_chunk_sizes_masks_and_oversized_chunks(monkeypatch):
    monkeypatch.setattr(_chunks, "MAX_ROWS", 13)
    y, score, _ = sample()
    lazy_y, lazy_score = da.from_array(y, 20), da.from_array(score, 20)
    frame = dd.from_pandas(pd.DataFrame({"y": y, "score": score}), 2).query("score > -1")
    kept = y[score > -1], score[score > -1]
    assert_exact((lazy_y[lazy_score > -1], frame.score), kept)
    assert_exact((frame.y.repartition(npartitions=1), frame.score), kept)
    masks = lazy_y.reshape(3, 20), da.from_array(score.reshape(3, 20), 7)
    assert ours.evaluate(*masks) == tpfp.evaluate(y, score)


def test_no_range_holds_much_more_than_its_share(monkeypatch):
    sizes, totals = [], ranges.totals
    monkeypatch.setattr(ranges, "totals", lambda run: sizes.append(len(run.scores)) or totals(run))
    y, score, _ = sample("nested clusters", n=40_000)
    ours.roc_auc_score(da.from_array(y, 2000), da.from_array(np.sort(score), 2000))
    assert sum(sizes) == len(set(score))
    assert max(sizes) < 1.2 * sum(sizes) / 20


@pytest.fixture
def passes(monkeypatch):
    """List the passes that were finished."""
    finished, finish = [], TwoPass.finish
    monkeypatch.setattr(TwoPass, "finish", lambda *both: finished.append(1) or finish(*both))
    return finished


def rare(n=4000):
    _, score, weight = sample("rounded", "uniform", n=n)
    return (np.arange(n) % 97 == 0).astype(int), score + np.arange(n) % 2 * weight, weight


def test_a_rare_class_takes_two_passes_and_no_shuffle(passes, monkeypatch):
    monkeypatch.setattr(ours, "_shuffle", None)
    y, score, weight = rare()
    lazy = da.from_array(y, 500), da.from_array(score, 700)
    assert_exact(lazy, (y, score))
    assert len(passes) == 4
    assert ours.roc_auc_score(*lazy, pos_label=0) == tpfp.roc_auc_score(1 - y, score)
    assert len(passes) == 7
    names = ["pr_auc", "ks", "recall_at_fpr@0.1"]
    found = ours.measure(*lazy, names, sample_weight=weight)
    assert found == pytest.approx(tpfp.measure(y, score, names, sample_weight=weight), rel=1e-12)
    assert len(passes) == 9


def test_rows_that_only_seem_rare_take_the_other_routes(passes):
    y, score, _ = rare()
    y[2000:] = np.arange(2000) % 2
    assert_exact((da.from_array(y, 500), score), (y, score))
    assert ours.measure(da.from_array(y, 500), score, "ks") == tpfp.measure(y, score, "ks")
    assert not passes
    y = rare()[0]
    names = np.array(["a", "b"])[y]
    assert ours.roc_auc_score(da.from_array(names, 500), score) == tpfp.roc_auc_score(y, score)
    y[-1] = 2
    with pytest.raises(ValueError, match="multiclass"):
        ours.roc_auc_score(da.from_array(y, 500), score, pos_label=1)


def test_scores_that_differ_each_time_are_refused():
    y, score, _ = rare()
    noisy = da.from_array(score, 500).map_blocks(lambda s: s + np.random.default_rng().random())
    with pytest.raises(ValueError, match="rows changed"):
        ours.roc_auc_score(da.from_array(y, 500), noisy)


def test_undefined_and_bad_input():
    y, score = da.ones(6, chunks=2), da.arange(6.0, chunks=3)
    with pytest.warns(tpfp.UndefinedMetricWarning):
        assert np.isnan(ours.roc_auc_score(y, score))
    with pytest.warns(tpfp.UndefinedMetricWarning):
        assert ours.average_precision_score(0 * y, score, pos_label=None) == 0
    with pytest.raises(ValueError, match="one shape"):
        ours.evaluate(y.reshape(2, 3), score.reshape(3, 2))
    for rows, message in [
        ((y, score[1:]), "y_true 6, y_score 5"),
        ((y[:0], score[:0]), "empty"),
        ((score // 2, score), "multiclass"),
        ((y, score * np.nan), "y_score has . missing"),
        ((y.reshape(2, 3), score.reshape(2, 3)), "take one column"),
    ]:
        with pytest.raises(ValueError, match=message):
            ours.roc_auc_score(*rows)


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with (
        distributed.LocalCluster(
            host="127.0.0.1",
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
            **options,
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


def test_on_worker_processes_after_a_shuffle(client):
    y, score, _ = sample("smooth", n=4000)
    frame = pd.DataFrame({"y": y, "score": score, "user": np.arange(4000) % 97})
    lazy = dd.from_pandas(frame, 5).shuffle("user")
    assert_exact((lazy.y, lazy.score), (y, score))
    assert ours.confusion(lazy.y, lazy.score > 0.5) == tpfp.confusion(y, score > 0.5)
    low, high = ours.evaluate(lazy.y, lazy.score, max_thresholds=64).roc_auc_bounds()
    assert low < tpfp.roc_auc_score(y, score) < high


def test_two_passes_on_worker_processes(client, passes):
    y, score, _ = rare()
    lazy = dd.from_pandas(pd.DataFrame({"y": y, "score": score, "user": np.arange(4000) % 89}), 5)
    lazy = lazy.shuffle("user")
    assert ours.roc_auc_score(lazy.y, lazy.score) == tpfp.roc_auc_score(y, score)
    assert len(passes) == 2


def test_a_worker_killed_midway_changes_nothing(client, tmp_path, monkeypatch):
    y, score, _ = sample("smooth", n=4000)
    marker, join = tmp_path / "killed", ranges.join

    def die_once(runs):
        try:
            marker.touch(exist_ok=False)
        except FileExistsError:
            return join(runs)
        return os.kill(os.getpid(), signal.SIGKILL)

    monkeypatch.setattr(ranges, "join", die_once)  # by then the worker holds counted chunks
    value = ours.average_precision_score(da.from_array(y, 500), da.from_array(score, 500))
    assert marker.exists()
    assert value == tpfp.average_precision_score(y, score)


@pytest.mark.parametrize("method", ["disk", "p2p"])
def test_columns_that_would_be_shuffled_apart_are_refused(method, client):
    y, score, _ = sample("smooth")
    frame = dd.from_pandas(pd.DataFrame({"y": y, "score": score, "user": np.arange(60) % 7}), 3)
    frame = frame.shuffle("user", shuffle_method=method)
    for columns in [(frame.y.values, frame.score.values), (frame.y, frame.score.values)]:
        with pytest.raises(ValueError, match="separate shuffles"):
            ours.roc_auc_score(*columns)
    frame = frame.persist()
    assert ours.roc_auc_score(frame.y.values, frame.score.values) == tpfp.roc_auc_score(y, score)


def users(n=200):
    y, score, _ = sample("smooth", n=n)
    frame = pd.DataFrame({"y": y, "score": score, "user": np.arange(n) % 7, "id": np.arange(n)})
    return dd.from_pandas(frame, 4), tpfp.roc_auc_score(y, score)


@pytest.mark.parametrize("method", ["disk", "p2p"])
def test_series_of_separate_shuffles_are_refused(method, client):
    frame, _ = users()
    first = frame.shuffle("user", shuffle_method=method)
    backwards = frame.map_partitions(lambda part: part[::-1]).clear_divisions()
    second = backwards.shuffle("user", shuffle_method=method)
    renumbered = [shuffled.reset_index(drop=True) for shuffled in (first, second)]
    by_user = [f.set_index("user", shuffle_method=method) for f in (frame, backwards)]
    for a, b in [(first, second), (frame, second), renumbered, by_user]:
        with pytest.raises(ValueError, match="separate shuffles"):
            ours.roc_auc_score(a.y, b.score)


def test_columns_that_do_line_up_are_not_refused():
    frame, expected = users()
    merged = frame[["id", "y"]].merge(frame[["id", "score"]], on="id", broadcast=False)
    shuffled = frame.shuffle("user")
    by_id = [
        frame[["id", name]].shuffle("id").set_index("id", divisions=[0, 90, 199])[name]
        for name in ("y", "score")
    ]
    for y, score in [
        (merged.y, merged.score),
        (shuffled.y, shuffled.score / shuffled.score.abs().max()),
        (frame.y, frame.score * frame.user.drop_duplicates(split_out=2).count()),
        (frame.y.values, (frame.score - frame.score.mean()).values),
        (frame.y.repartition(npartitions=2), frame.score),
        by_id,
    ]:
        assert ours.roc_auc_score(y, score) == expected


def test_a_renamed_shuffle_is_still_refused(monkeypatch):
    monkeypatch.setattr(_shuffles, "_UNORDERED", re.compile("a name of the past"))
    frame, expected = users()
    first = frame.shuffle("user")
    second = frame.map_partitions(lambda part: part[::-1]).shuffle("user")
    for columns in [(first.y.values, first.score.values), (first.y, second.score)]:
        with pytest.raises(ValueError, match="separate shuffles"):
            ours.roc_auc_score(*columns)
    assert ours.roc_auc_score(frame.y.values, frame.score.values) == expected
    assert ours.roc_auc_score(first.y, first.score) == expected


def test_series_with_one_index_in_two_orders_warn():
    frame, _ = users()
    for other in (frame.shuffle("user", shuffle_method="tasks"), frame.shuffle("user").persist()):
        with pytest.warns(UserWarning, match="same index labels"):
            ours.roc_auc_score(frame.y, other.score)


@pytest.mark.parametrize("form", ["column", "classes", "labels"])
@pytest.mark.parametrize("by_query", [False, True])
def test_measure_takes_every_name(form, by_query, monkeypatch):
    monkeypatch.setattr(ours, "_FAN", 3)
    cases = [case for case in CASES if case.form == form and (case.takes_query or not by_query)]
    names, (y, z, _) = [case.name for case in cases], cases[0].data(90, seed=1)
    options = {"logits": True, **cases[0].options}
    if by_query:  # every query has rows in every chunk
        query = np.arange(90) % 6
        options |= {"query": query.astype(str), "sample_weight": 1 + query % 2}
    lazy = da.from_array(y, 45), da.from_array(z, (30, 2)[: z.ndim])
    expected = quietly(tpfp.measure, y, z, names, **options)
    assert quietly(ours.measure, *lazy, names, **options) == near(expected)


@pytest.mark.parametrize("axis", [1, -1])
def test_measure_on_masks(axis):
    y, z, _ = Case("", "classes").data(120)
    y, z = y.reshape(4, 5, 6), np.moveaxis(z.reshape(4, 5, 6, -1), -1, axis)
    options = {"ignore_index": 2, "sample_weight": [1, 0, 2, 3]}
    found = ours.measure(da.from_array(y, 3), da.from_array(z, 4), "iou_macro", **options)
    assert found == near(tpfp.measure(y, z, "iou_macro", **options))
    with pytest.raises(ValueError, match="which axis"):
        ours.measure(da.from_array(y[1:]), da.from_array(z), "iou_macro")


def test_measure_reads_a_frame_by_its_columns_names():
    rng, classes, names = np.random.default_rng(0), ["mid", "low", "high"], ["log_loss", "accuracy"]
    frame = pd.DataFrame(rng.dirichlet([1, 1, 1], 60), np.arange(60) // 2, classes)
    frame["y"], frame["user"] = np.sort(rng.choice(classes, 60)), rng.choice([1, 2, 3, None], 60)
    lazy, frame = (f[f.low > 0.1] for f in (dd.from_pandas(frame, 4), frame))
    expected = near(tpfp.measure(frame.y, frame[classes], names))
    assert ours.measure(lazy.y, lazy[classes], names) == expected
    assert ours.measure(frame.y.to_numpy(), lazy[classes], names) == expected
    assert ours.measure(lazy.y, lazy[classes].values, names, labels=classes) == expected
    assert ours.measure(lazy.y, lazy[classes], names, query=lazy.user, nan_policy="omit") == near(
        tpfp.measure(frame.y, frame[classes], names, query=frame.user, nan_policy="omit")
    )
    with pytest.raises(ValueError, match="same rows"):
        ours.measure(frame.y.to_numpy()[1:], lazy[classes], names)
    with pytest.raises(ValueError, match="pass one"):
        ours.measure(lazy.y, lazy[classes], names, sample_weight=lazy[classes])
