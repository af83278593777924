"""What the one stream promises: atomic updates, amortised cost, and one reading of all batches."""

import sys

import numpy as np
import pytest

import tpfp
from tpfp._runtime import sizes
from tpfp._summaries import Lists

NAMES = ["roc_auc", "f1", "log_loss", "ece"]


def batches(count, rows=40):
    rng = np.random.default_rng(0)
    return [(rng.integers(0, 2, rows), rng.random(rows)) for _ in range(count)]


def of_all(parts, names):
    return tpfp.measure(*map(np.concatenate, zip(*parts, strict=True)), names)


def interrupted(call, after):
    """Raise KeyboardInterrupt at the call's `after`-th line of the stream. Tell whether it came."""
    lines = 0

    def trace(frame, event, _):
        nonlocal lines
        if "_streaming" not in frame.f_code.co_filename:
            return None
        lines += event == "line"
        if lines == after:
            raise KeyboardInterrupt
        return trace

    sys.settrace(trace)
    try:
        call()
    except KeyboardInterrupt:
        return True
    finally:
        sys.settrace(None)
    return False


@pytest.mark.parametrize("wrap", [np.asarray, list], ids=["staged", "read"])
def test_an_interrupted_update_counts_for_all_metrics_or_none(monkeypatch, wrap):
    monkeypatch.setattr(sizes, "CACHE_ROWS", 50)  # so that this update also flushes
    monkeypatch.setattr(sizes, "BUFFER_ROWS", 50)
    monkeypatch.setattr(sizes, "BATCH_ROWS", 0)
    parts = batches(3)
    either = [pytest.approx(of_all(parts[:count], NAMES)) for count in (2, 3)]
    for after in range(1, 10_000):
        metrics = tpfp.MetricSet(NAMES)
        for part in parts[:2]:
            metrics.update(*part)
        came = interrupted(lambda metrics=metrics: metrics.update(*map(wrap, parts[2])), after)
        assert metrics.result() in either
        if not came:
            break
    assert 20 < after < 9_999
    assert metrics.result() == either[1]


def test_one_long_list_is_ordered_a_bounded_number_of_times(monkeypatch):
    monkeypatch.setattr(sizes, "CACHE_ROWS", 200)
    added, add = [], Lists.add

    def counting(self, first, second):
        added.append(len(first.scores) + len(second.scores))
        return add(self, first, second)

    monkeypatch.setattr(Lists, "add", counting)
    parts, metrics = batches(500, rows=100), tpfp.MetricSet(["mrr", "ndcg"])
    for part in parts:
        metrics.update(*part)
    assert metrics.result() == pytest.approx(of_all(parts, ["mrr", "ndcg"]))
    assert sum(added) < 6 * 500 * 100


@pytest.mark.parametrize("name", ["accuracy", "f1"])
@pytest.mark.parametrize("order", [1, -1])
def test_batches_of_labels_and_of_scores_do_not_mix(name, order):
    first, second = [[1, 0], [0.9, 0.2]][::order]
    metrics, other = (tpfp.MetricSet(name, pos_label=0) for _ in range(2))
    metrics.update([0, 1], first)
    other.update([0, 1], second)
    for mix in (lambda: metrics.update([0, 1], second), lambda: metrics.merge(other)):
        with pytest.raises(ValueError, match=r"an earlier one held.*pass threshold"):
            mix()
    told = tpfp.MetricSet(name, pos_label=0, threshold=0.5)
    for scores in (first, second):
        told.update([0, 1], scores)
    assert told.result() == {name: 1}


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("counted", [0, 0.5, 1], ids=["buffered", "mixed", "counted"])
def test_many_merges_give_what_all_rows_do_and_leave_their_parts_alone(counted, weighted):
    rng = np.random.default_rng(0)
    names = [*NAMES, "average_precision"]
    total, parts = tpfp.MetricSet(names), []
    for updates in rng.integers(1, 5, 40):
        rows = [(rng.integers(0, 2, 30), rng.random(30).round(2)) for _ in range(updates)]
        rows = [(y, p, rng.random(30) if weighted else None) for y, p in rows]
        part = tpfp.MetricSet(names)
        for y, p, w in rows:
            part.update(y, p, sample_weight=w)
        if rng.random() < counted:
            part.result()
        total.merge(part)
        parts.append((part, rows))

    def expected(rows):
        y, p, w = zip(*rows, strict=True)
        weights = np.concatenate(w) if weighted else None
        y, p = np.concatenate(y), np.concatenate(p)
        return pytest.approx(tpfp.measure(y, p, names, sample_weight=weights), rel=1e-12)

    for part, rows in parts:
        assert part.result() == expected(rows)
        y, p, w = rows[0]
        part.update(1 - y, p, sample_weight=w)  # which must not reach the total
    assert total.result() == expected([batch for _, rows in parts for batch in rows])


@pytest.mark.parametrize("counted", [(), (0,), (1,), (0, 1)])
@pytest.mark.parametrize("ignored", [(0, None), (None, 0)])
def test_a_merge_averages_over_the_receivers_classes(ignored, counted):
    rows = np.random.default_rng(0).integers(3, size=(2, 2, 60))
    both = [tpfp.MetricSet(["f1_macro"], ignore_index=label) for label in ignored]
    for place, metrics in enumerate(both):
        metrics.update(*rows[place])
        if place in counted:
            metrics.result()
    y, p = np.hstack([own[:, own[0] != label] for own, label in zip(rows, ignored, strict=True)])
    f1 = [2 * np.sum((y == c) & (p == c)) / (np.sum(y == c) + np.sum(p == c)) for c in range(3)]
    expected = np.mean(f1[1:] if ignored[0] == 0 else f1)
    assert both[0].merge(both[1]).result() == pytest.approx({"f1_macro": expected})


def test_a_staged_batch_is_checked_as_the_first_was():
    metrics, (first, (y, p)) = tpfp.MetricSet(NAMES), batches(2)
    metrics.update(*first)
    with pytest.raises(ValueError, match="holds 1"):
        metrics.update(y, p + 1)
    with pytest.raises(ValueError, match="missing"):
        metrics.update(y, np.where(y, p, np.nan))
    with pytest.raises(ValueError, match="labels"):
        metrics.update(y * 2, p)
    with pytest.raises(ValueError, match="labels"):
        metrics.update(y * 257, p)  # whose low byte is 1
    metrics.update(y, p)
    assert metrics.result() == pytest.approx(of_all([first, (y, p)], NAMES))
