"""The verdicts of `make bench-check`."""

from math import nan

from benchmarks.check import judge_memory, judge_times, report


def verdicts(findings):
    return {name: verdict for verdict, name, _ in findings}


def test_new_and_broken_benchmarks_are_not_regressions():
    base = {"same": 1e7, "fatter": 1e7, "skipped": nan, "failed": None, "broken": 1e7, "gone": 1e7}
    head = dict.fromkeys([*base, "added"], 1e7) | {"fatter": 2e7, "broken": None, "gone": nan}
    assert verdicts(judge_memory(base, head)) == {
        "fatter": "REGRESSION",
        **dict.fromkeys(["skipped", "failed", "added"], "new"),
        **dict.fromkeys(["broken", "gone"], "BROKEN"),
    }


def test_a_slowdown_must_show_twice():
    first = {"same": 1.0, "noise": 1.4, "slower": 1.5, "crash": None}
    found = verdicts(judge_times(first, again={"noise": 1.0, "slower": 1.45}))
    assert found == {"same": "ok", "noise": "ok", "slower": "REGRESSION", "crash": "BROKEN"}


def test_exit_codes():
    codes = [report([(verdict, "row", "")]) for verdict in ("ok", "new", "REGRESSION", "BROKEN")]
    assert codes == [0, 0, 1, 2]
