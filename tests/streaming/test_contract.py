"""What every accumulator promises."""

import copy
import json
import pickle
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import tpfp
from tests.samples import close
from tests.streaming.kinds import KINDS, comparable, filled
from tpfp._runtime import sizes

SAMPLES = Path(__file__).with_name("version_1.pickle")  # written once; never regenerate it


@pytest.fixture(params=KINDS)
def kind(request):
    return KINDS[request.param]


@pytest.mark.parametrize("waiting_rows", [0, 200, 10**6])
@pytest.mark.parametrize("path", ["default", "many buckets"])
@pytest.mark.parametrize("seed", range(4))
def test_any_split_order_and_merge_gives_the_one_shot_answer(
    kind, seed, path, waiting_rows, use_path, monkeypatch
):
    use_path(path)
    monkeypatch.setattr(sizes, "BUFFER_ROWS", waiting_rows)
    rng = np.random.default_rng(seed)
    y, values = kind.rows(rng, 150)
    order = np.argsort(y.reshape(150, -1)[:, 0]) if seed % 2 else rng.permutation(150)
    batches = np.split(order, np.sort([0, 1, *rng.integers(0, 150, 12)]))
    workers = [kind.make() for _ in range(4)]  # the last stays empty
    for step in rng.permutation(len(batches)):
        worker = workers[step % 3]
        worker.update(y[batches[step]], values[batches[step]])
        if step % 4 == 0:
            worker.load_state_dict(worker.state_dict())
    total = kind.make()
    for index in rng.permutation(4):
        assert total.merge(workers[index]) is total
    assert comparable(total) == kind.one_shot(y, values, None)


def test_weighted_and_unweighted_batches_mix(kind):
    rng = np.random.default_rng(0)
    (y, values), weights = kind.rows(rng, 90), rng.random(90)
    weights[:30], weights[30:40], weights[50] = 1, 0, 0
    accumulator = kind.make()
    accumulator.update(y[:30], values[:30])
    for at in np.split(np.arange(30, 90), 6):
        accumulator.result()
        accumulator.update(y[at], values[at], sample_weight=weights[at])
    for ours, expected in zip(
        comparable(accumulator), kind.one_shot(y, values, weights), strict=True
    ):
        for name, column in expected.to_dict().items():
            assert ours.to_dict()[name] == close(column)


def test_callers_may_reuse_their_buffers(kind):
    accumulator, (y, values) = filled(kind)
    weights = np.ones(len(y))
    accumulator.update(y, values)
    accumulator.update(y, values, sample_weight=weights)
    expected = kind.one_shot(*(np.concatenate([column] * 3) for column in (y, values, weights)))
    y[:], values[:], weights[:] = y[0], 0, 7
    assert comparable(accumulator) == expected


def test_a_result_does_not_change_afterwards(kind):
    accumulator, rows = filled(kind)
    before = comparable(accumulator)
    accumulator.update(*rows)
    assert comparable(accumulator) != before == kind.one_shot(*rows, None)


def test_a_bad_batch_changes_nothing(kind):
    accumulator, (y, values) = filled(kind)
    gappy = values.astype(float)
    gappy[-1] = np.nan
    for bad, message in [
        (lambda: accumulator.update(y, gappy), "1 missing.*row 49"),
        (lambda: accumulator.update(y, values[1:]), "shape|length"),
        (lambda: accumulator.update(y[:0], values), "shape|length"),
        (lambda: accumulator.update(y, values.astype(str)), "text"),
        (lambda: accumulator.update(np.full(y.shape, 0.5), values), "continuous"),
        (lambda: accumulator.update(y, values, sample_weight=-np.ones(50)), "negative"),
        (lambda: accumulator.update(y, values, sample_weight=[1]), "shape|length"),
    ]:
        with pytest.raises(ValueError, match=message):
            bad()
    assert comparable(accumulator) == kind.one_shot(y, values, None)


def test_weights_cannot_overflow_across_batches(kind):
    accumulator, rows = filled(kind)
    accumulator.update(*rows, sample_weight=np.full(50, 1.5e298))
    before = copy.copy(accumulator)
    with pytest.raises(ValueError, match="more than 1e"):
        accumulator.update(*rows, sample_weight=np.full(50, 1.5e298))
    with pytest.raises(ValueError, match="more than 1e"):
        accumulator.merge(accumulator)
    assert accumulator.result() == before.result()


def test_reset_and_emptiness(kind):
    accumulator, rows = filled(kind)
    accumulator.reset()
    accumulator.update([], [])
    with pytest.raises(ValueError, match="empty"):
        pickle.loads(pickle.dumps(accumulator)).result()
    accumulator.update(*rows)
    assert comparable(accumulator) == kind.one_shot(*rows, None)


@pytest.mark.parametrize(
    "clone", [copy.copy, copy.deepcopy, lambda a: pickle.loads(pickle.dumps(a))]
)
def test_copies_go_their_own_way(kind, clone):
    accumulator, rows = filled(kind)
    twin = clone(accumulator)
    twin.update(*rows)
    assert repr(twin) == repr(accumulator)
    assert comparable(accumulator) == kind.one_shot(*rows, None)
    assert twin.result() == accumulator.merge(accumulator).result()
    assert clone(twin.result()) == twin.result()


def test_many_threads_may_share_one(kind, monkeypatch):
    monkeypatch.setattr(sizes, "BUFFER_ROWS", 500)
    monkeypatch.setattr(sizes, "BATCH_ROWS", 20)
    accumulator, (y, values) = kind.make(), kind.rows(np.random.default_rng(0), 2000)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(accumulator.update, np.split(y, 100), np.split(values, 100)))
    assert comparable(accumulator) == kind.one_shot(y, values, None)


def test_damaged_or_newer_state_is_refused(kind):
    accumulator, rows = filled(kind)
    state = accumulator.state_dict()
    for change, message in [
        ({"version": 2}, "version 2.*Upgrade"),
        ({"version": 0}, "damaged"),
        ({"arrays": state["arrays"][:-1]}, "damaged"),
        ({"arrays": state["arrays"][:200] + b"?" + state["arrays"][201:]}, "damaged"),
        ({"header": state["header"].replace("null", "1234")}, "damaged"),
        ({"checksum": None}, "damaged"),
    ]:
        with pytest.raises(ValueError, match=message):
            accumulator.load_state_dict(state | change)
    with pytest.raises(ValueError, match="not an accumulator's"):
        accumulator.load_state_dict({"weight": 1})
    with pytest.raises(TypeError, match="not a bytes"):
        accumulator.load_state_dict(b"")
    assert comparable(accumulator) == kind.one_shot(*rows, None)


def test_options_must_agree():
    bounded = filled(KINDS["bounded"])[0]
    with pytest.raises(ValueError, match="max_thresholds: None and 7"):
        tpfp.Accumulator().merge(bounded)
    with pytest.raises(ValueError, match="saved with max_thresholds=7"):
        tpfp.Accumulator(max_thresholds=8).load_state_dict(bounded.state_dict())
    with pytest.raises(TypeError, match=r"must be a tpfp\.ConfusionAccumulator"):
        tpfp.ConfusionAccumulator().merge(bounded)
    with pytest.raises(ValueError, match="Accumulator's, and this is a Multiclass"):
        tpfp.MulticlassAccumulator().load_state_dict(bounded.state_dict())
    plain = tpfp.Accumulator()
    plain.load_state_dict(bounded.state_dict())
    assert repr(plain) == "Accumulator(max_thresholds=7)"


@pytest.mark.parametrize("name", KINDS)
def test_version_1_still_loads_and_goes_on(name):
    """Each sample holds rows, and an accumulator of them both pickled and as a state."""
    sample, kind = pickle.loads(SAMPLES.read_bytes())[name], KINDS[name]
    rows, loaded = [*map(np.array, json.loads(sample["rows"]))], kind.make()
    loaded.load_state_dict(sample["state"])
    assert comparable(loaded) == comparable(sample["accumulator"]) == kind.one_shot(*rows, None)
    assert sample["result"] == loaded.result()
    more = kind.rows(np.random.default_rng(1), 30)
    loaded.update(*more)
    assert comparable(loaded) == kind.one_shot(
        *map(np.concatenate, zip(rows, more, strict=True)), None
    )
