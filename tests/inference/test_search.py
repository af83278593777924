"""The gate's search: pairs of keys, their limit, and the findings."""

import pickle
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import tpfp
from tpfp._inference import slicing

NUMBERS = ["old", "new", "low", "high", "p_value", "rows"]


def world(seed, *broken, rows=40_000, loss=1.0, share=0.2):
    """Two equal models, but the new one lacks signal in the rows that `broken` selects."""
    rng = np.random.default_rng(seed)
    keys = pd.DataFrame(rng.integers(0, 5, (rows, 4)), columns=[*"abcd"])
    y = rng.random(rows) < share
    old, new = 2 * y + 0.9 * rng.standard_normal(rows) + 0.4 * rng.standard_normal((2, rows))
    for where in broken:
        new = new - 2 * loss * y * keys.eval(where).to_numpy()
    return y, expit(2 * new - 3.4), expit(2 * old - 3.4), keys


def table(gate):
    return pd.DataFrame(gate.to_dict()).fillna({"slice": ""}).set_index(["metric", "slice"])


@pytest.mark.parametrize("metrics", [None, ["f1", "recall"]])
@pytest.mark.parametrize("option", [None, "sample_weight", "cluster"])
def test_pairs_are_keys_crossed_by_hand_under_one_correction(metrics, option):
    y, new, old, keys = world(0, "a == 1 and b == 2", rows=3000)
    keys = keys[[*"abc"]]
    options = {"metrics": metrics} | ({option: 1 + np.arange(3000) % 70} if option else {})
    crossed = {
        first + "=" + second: keys[first].astype(str) + f" & {second}=" + keys[second].astype(str)
        for first, second in combinations(keys, 2)
    }
    ours = table(tpfp.check(y, new, old, by=keys, depth=2, **options))
    theirs = table(tpfp.check(y, new, old, by={**keys, **crossed}, **options))
    theirs = theirs.rename(lambda name: name[:2] + name[4:] if "&" in name else name, level=1)
    assert len(ours) == (1 + 15 + 75) * len(metrics or "abc")
    pd.testing.assert_frame_equal(ours.sort_index(), theirs.sort_index(), rtol=1e-9)


@pytest.mark.parametrize("metric", ["roc_auc", "average_precision", "log_loss", "brier", "mae"])
@pytest.mark.parametrize(
    ("rows", "share", "decimals"),
    [(150, 0.2, 1), (4000, 0.02, 2), (4000, 0.5, 9), (25_000, 0.4, 3)],
)
def test_the_sweeps_give_what_the_delta_method_does(metric, rows, share, decimals, monkeypatch):
    y, new, old, keys = world(1, "a == 1", rows=rows, share=share)
    new, old = np.round([new, old], decimals).clip(1e-3, 1 - 1e-3)
    by = {"a": keys.a, "b": keys.b * 5 + keys.c * (rows > 1000), "y": y & (keys.d == 0)}
    options = {"metrics": metric, "by": by, "depth": 2, "margin": "1%"}
    swept = tpfp.check(y, new, old, **options)
    monkeypatch.setattr("tpfp._inference.sliced.Sweeps.test_margins", lambda *_: {})
    plain = tpfp.check(y, new, old, **options)
    pd.testing.assert_frame_equal(table(swept).sort_index(), table(plain).sort_index(), rtol=1e-7)
    assert swept.findings == plain.findings


def test_a_pair_has_tuples_and_the_values_of_its_rows():
    y, new, old, keys = world(2, "a == 1 and b == 2")
    gate = tpfp.check(y, new, old, metrics="roc_auc", by=keys, depth=2)
    rows = keys.eval("a == 1 and b == 2").to_numpy()
    assert (gate.key[0], gate.label[0], gate.rows[0]) == (("a", "b"), (1, 2), rows.sum())
    assert gate.new[0] == tpfp.roc_auc_score(y[rows], new[rows])
    assert gate.explains.tolist() == [True] + [False] * (len(gate) - 1)
    assert gate.summary.startswith(
        f"Failed {gate.failed.sum()} of 171 checks: roc_auc in a=1 & b=2"
    )
    assert gate.summary.endswith("That slice explains the other failures.")
    assert repr(gate).startswith("Gate(passed=False, findings=['a=1 & b=2'])\n")
    assert pickle.loads(pickle.dumps(gate)) == gate


def test_a_pair_that_repeats_a_slice_is_not_checked_again():
    y, new, old, keys = world(3, rows=2000)
    by = {"land": keys.a // 2, "town": keys.a}
    assert len(tpfp.check(y, new, old, metrics="roc_auc", by=by, depth=2)) == 1 + 3 + 5


@pytest.mark.parametrize("metrics", [None, "roc_auc", "f1"])
@pytest.mark.parametrize(
    ("broken", "findings"),
    [
        ([], []),
        (["b == 3 and d == 4"], ["b=3 & d=4"]),
        (["c == 0"], ["c=0"]),
        (["a == 0 and c == 2", "d == 4"], ["a=0 & c=2", "d=4"]),
        (["a == 0 or b == 1 or c == 2"], ["a=0", "b=1", "c=2"]),
        (["a < 3"], ["a=0", "a=1", "a=2"]),
        (["a == 0 and b < 2"], ["a=0 & b=0", "a=0 & b=1"]),
        (["a >= 0"], ["overall"]),
    ],
)
def test_one_finding_for_each_cause(broken, findings, metrics):
    y, new, old, keys = world(40, *broken)
    assert sorted(tpfp.check(y, new, old, metrics=metrics, by=keys, depth=2).findings) == findings


def test_a_broken_slice_is_named_beside_a_small_loss_everywhere():
    y, new, old, keys = world(5, "a >= 0", *["b == 3 and d == 4"] * 9, loss=0.1)
    gate = tpfp.check(y, new, old, by=keys, depth=2)
    assert sorted(gate.findings) == ["b=3 & d=4", "overall"]


def test_an_uneven_loss_everywhere_is_one_finding():
    y, new, old, keys = world(6, "a >= 0", "a >= 0", "a == 1", "b > 2", loss=0.12)
    assert tpfp.check(y, new, old, by=keys, depth=2).findings == ["overall"]


def test_a_key_within_another_is_named_at_the_level_that_broke():
    for where, findings in (("a == 1", ["land=1"]), ("a == 1 and b < 2", ["town=5", "town=6"])):
        y, new, old, keys = world(7, where)
        by = {"land": keys.a, "town": 5 * keys.a + keys.b}
        assert sorted(tpfp.check(y, new, old, by=by).findings) == findings


def test_many_broken_slices_are_all_named():
    y, new, old, keys = world(8, "a == 0", rows=100_000)
    shop = 25 * keys.a + 5 * keys.b + keys.c
    gate = tpfp.check(y, new, old, metrics="roc_auc", by={"shop": shop, "d": keys.d})
    assert {*gate.findings} == {f"shop={number}" for number in range(25)}
    assert "; and 20 more slices. Those slices explain the other failures." in gate.summary


def test_lost_alerts_and_lost_predictions_have_findings_too():
    y, new, old, keys = world(9)
    silent = np.where(keys.a == 1, 0.01, old)
    assert tpfp.check(y, silent, old, metrics="precision", by=keys, depth=2).findings == ["a=1"]
    new[keys.eval("b == 3 and d == 4")] = np.nan
    gate = tpfp.check(y, new, old, by=keys, depth=2, nan_policy="omit")
    assert (gate.findings, gate.metric[0]) == (["b=3 & d=4"], "coverage")


@pytest.mark.filterwarnings("ignore:ndcg@10 leaves")
def test_ranked_lists_and_clusters_have_findings():
    y, new, old, keys = world(10)
    query = np.arange(len(y)) // 10
    keys = keys.iloc[query].reset_index(drop=True)
    new = np.where(keys.eval("b == 3 and d == 4"), np.roll(new, 50), new)
    for option in ("query", "cluster"):
        assert tpfp.check(y, new, old, by=keys, depth=2, **{option: query}).findings == [
            "b=3 & d=4"
        ]


def test_a_key_with_nearly_a_slice_per_row_points_to_bands():
    y, new, old, _ = world(11, rows=600)
    amount = pd.Series(np.arange(600) // 2 * 0.37, name="amount")
    advice = r"The key 'amount' has 300 slices, and most are too small to test.*tpfp\.bands"
    with pytest.warns(UserWarning, match=advice) as caught:
        gate = tpfp.check(y, new, old, by=amount)
    assert str(caught[0].message) in gate.summary
    assert "bands" not in tpfp.check(y, new, old, by=tpfp.bands(amount)).summary


def test_too_many_slices_are_refused():
    y = np.arange(600_000) % 2
    by = {"time": np.arange(600_000), "land": y}
    with pytest.raises(ValueError, match=r"limit of 1,000,000 slices, and 'time' .*tpfp\.bands"):
        tpfp.check(y, y, y, by=by, depth=2)


@pytest.mark.filterwarnings("ignore:The key")
def test_only_slices_with_rows_count_toward_the_limit(monkeypatch):
    monkeypatch.setattr(slicing, "MOST_SLICES", 1000)
    y, new, old, _ = world(12, rows=6000)
    shop = np.arange(6000) % 300
    assert (
        len(tpfp.check(y, new, old, metrics="roc_auc", by={"a": shop, "b": shop}, depth=2)) == 601
    )


@pytest.mark.parametrize(
    ("depth", "error", "message"),
    [(3, ValueError, "1 or 2"), ("2", TypeError, "1 or 2"), (2, ValueError, "there is only one")],
)
def test_a_depth_that_cannot_apply_is_refused(depth, error, message):
    with pytest.raises(error, match=message):
        tpfp.check([0, 1], [0, 1], [0, 1], by=[0, 0], depth=depth)
