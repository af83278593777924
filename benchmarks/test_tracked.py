"""Run every asv benchmark once for its answer, without asv's process for each."""

import inspect
from itertools import product
from numbers import Real

import pytest

from benchmarks.suite import tracked

CASES = [
    pytest.param(suite, method, values, id=f"{name}.{method}{values}")
    for name, suite in inspect.getmembers(tracked, inspect.isclass)
    for method in dir(suite)
    if method.startswith(("time_", "track_"))
    for values in product(*suite.params)
]


@pytest.mark.skipif(not tracked.measure.QUICK, reason="for `make bench-answers`")
@pytest.mark.filterwarnings("default")
@pytest.mark.parametrize(("suite", "method", "values"), CASES)
def test_benchmark(suite, method, values):
    benchmarks = suite()
    if hasattr(benchmarks, "setup"):
        benchmarks.setup(*values)
    result = getattr(benchmarks, method)(*values)
    assert isinstance(result, Real) or method.startswith("time_")
