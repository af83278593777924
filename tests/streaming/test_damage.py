"""Stored counts whose parts contradict each other are refused, even if their checksum is right."""

import copy
import io
import json
import warnings
import zlib

import numpy as np
import pytest

import tpfp
from tests.streaming.kinds import KINDS, filled

ODD_VALUES = [
    *(None, True, -2, 0, 1, 99, 10**400, 0.5, float("nan"), "", "x", [], [[]], [1, "a"], {}),
    *({"array": "arr_0"}, {"array": "none"}, {"bytes": "z"}, {"objects": [[1], None]}),
    *({"fraction": "1/0"}, {"fraction": "1e999999999"}, {"table": []}, {"objects": ["a", 1]}),
]
ODD_ARRAYS = [
    lambda a: a[:-1],
    lambda a: a[:0],
    lambda a: a[::-1],
    lambda a: a.repeat(2),
    lambda a: a[:, None],
    lambda a: a[0],
    lambda a: a.astype(str),
    lambda a: a.astype(a.dtype.newbyteorder()),
    lambda a: np.full(a.shape, np.nan),
    lambda a: np.full(a.shape, 1e308),
    lambda a: np.full(a.shape, 2**64 - 1),
    lambda a: np.zeros(a.shape, a.dtype),
    lambda a: np.zeros(a.shape, "M8[s]"),
    lambda a: np.arange(len(a)) - 1,
    lambda a: np.arange(len(a)) + 10**9,
    lambda a: np.arange(len(a))[::-1] + 1j,
    lambda a: np.arange(len(a), dtype="f2")[::-1] + 1,
]


def sealed(header, arrays, save=np.savez):
    if isinstance(arrays, dict):
        save(file := io.BytesIO(), **arrays)
        arrays = file.getvalue()
    header = header if isinstance(header, str) else json.dumps(header)
    checksum = zlib.crc32(arrays, zlib.crc32(header.encode()))
    return {"version": 1, "header": header, "arrays": arrays, "checksum": checksum}


def opened(accumulator):
    state = accumulator.state_dict()
    return json.loads(state["header"]), dict(np.load(io.BytesIO(state["arrays"])))


def pick(rng, choices):
    return list(choices)[rng.integers(len(choices))]


def spoil_header(rng, node):
    key = pick(rng, node if isinstance(node, dict) else range(len(node)))
    if isinstance(node[key], dict | list) and node[key] and rng.random() < 0.75:
        spoil_header(rng, node[key])
    elif rng.random() < 0.2:
        del node[key]
    else:
        node[key] = pick(rng, ODD_VALUES)


def spoiled(rng, header, arrays):
    header, arrays = copy.deepcopy(header), dict(arrays)
    if (way := rng.random()) < 0.45:
        spoil_header(rng, header)
    elif way < 0.9:
        name = pick(rng, arrays)
        arrays[name] = pick(rng, ODD_ARRAYS)(arrays[name])
    else:
        data = bytearray(sealed(header, arrays)["arrays"])
        data[rng.integers(len(data))] ^= 1 << int(rng.integers(8))
        arrays = bytes(data[: pick(rng, [None, 0, rng.integers(len(data))])])
    return sealed(header, arrays)


def assert_sound(result):
    """Whatever loads must be counts that some rows could have given."""
    if isinstance(result, tpfp.ConfusionMatrix):
        assert result.to_array().min() >= 0
        assert result.to_array().sum() == pytest.approx(result.to_dict()["count"].sum())
        assert 0 <= result.accuracy() <= 1
        return
    with warnings.catch_warnings(action="ignore", category=tpfp.UndefinedMetricWarning):
        assert not any(end < 0 or end > 1 for end in result.roc_auc_bounds())
    if isinstance(result, tpfp.ThresholdCounts):
        assert len(result.thresholds) == len(result.tp) == len(result.fp)
        assert (result.thresholds[1:] < result.thresholds[:-1]).all()
        assert min(np.diff(counts, prepend=0).min() for counts in (result.tp, result.fp)) >= 0


@pytest.mark.parametrize("name", KINDS)
def test_spoiled_state_is_refused_or_sound(name):
    rng, (accumulator, _) = np.random.default_rng(0), filled(KINDS[name])
    parts, before, refused = opened(accumulator), accumulator.result(), 0
    for _ in range(250):
        target = copy.copy(accumulator)
        try:
            target.load_state_dict(spoiled(rng, *parts))
        except ValueError:
            refused += 1
            assert target.result() == before
        else:
            header, arrays = opened(target)
            if arrays and header.get("pos_label") in (None, "b"):  # or else result() may refuse
                assert_sound(target.merge(target).result())
    assert 125 < refused < 250


@pytest.mark.parametrize(
    "state",
    [
        sealed("[" * 100_000, {}),
        sealed("[]", {}),
        sealed({}, {}),
        sealed({"kind": "Accumulator"}, b"PK\x03\x04"),
        sealed({"kind": "Accumulator"}, {"arr_0": np.zeros(10**6)}, np.savez_compressed),
    ],
)
def test_state_that_is_no_accumulators(state):
    with pytest.raises(ValueError, match="damaged"):
        tpfp.Accumulator().load_state_dict(state)


def restored(result, state):
    fresh = object.__new__(type(result))
    fresh.__setstate__(state)
    return fresh


@pytest.mark.parametrize("name", KINDS)
def test_spoiled_pickles_are_refused_or_sound(name):
    result = filled(KINDS[name])[0].result()
    state = result.__getstate__()
    assert restored(result, state) == result
    for key, value in state.items():
        is_array = isinstance(value, np.ndarray)
        if is_array and not (key == "labels" and name == "confusion"):
            with pytest.raises(ValueError, match="damaged"):
                restored(result, state | {key: value[:-1]})
        for odd in [*ODD_VALUES, *(spoil(value) for spoil in ODD_ARRAYS if is_array)]:
            try:
                loaded = restored(result, state | {key: odd})
            except ValueError:
                continue
            assert_sound(loaded)


def test_a_pickled_table_with_a_short_column_is_refused():
    groups = tpfp.by_group([0, 1, 0, 1], [1, 2, 3, 4], [0, 0, 1, 1])
    for state in ({"format": 1}, groups.__getstate__() | {"rows": groups.rows[:1]}):
        with pytest.raises(ValueError, match="damaged"):
            restored(groups, state)


@pytest.mark.parametrize("name", KINDS)
def test_many_merges_equal_one_pass(name):
    kind, total, at_once = KINDS[name], KINDS[name].make(), KINDS[name].make()
    for seed in range(300):
        part, rows = filled(kind, seed, n=40)
        total.merge(part).update(*rows)
        part.reset()
        for _ in range(2):
            at_once.update(*rows)
    assert total.result() == at_once.result()
