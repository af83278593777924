"""The pytest-benchmark suite: `pytest benchmarks`. It checks answers and judges no times."""

import pytest

from benchmarks.suite.contestants import checked
from benchmarks.suite.workloads import WORKLOADS


@pytest.mark.parametrize("contestant", ["tpfp", "reference", "scikit-learn"])
@pytest.mark.parametrize("name", WORKLOADS)
def test_speed(benchmark, name, contestant):
    benchmark.group = name
    benchmark(checked(contestant, WORKLOADS[name]))
