"""The pytest-benchmark suite: `pytest benchmarks`. It checks answers and judges no times."""

import pytest

from benchmarks.suite.contestants import checked, prepare
from benchmarks.suite.workloads import WORKLOADS


@pytest.mark.parametrize("contestant", ["tpfp", "reference", "tuned NumPy", "scikit-learn"])
@pytest.mark.parametrize("name", WORKLOADS)
def test_speed(benchmark, name, contestant):
    benchmark.group = name
    if prepare(contestant, WORKLOADS[name]) is None:
        pytest.skip(f"{contestant} does not run this workload")
    benchmark(checked(contestant, WORKLOADS[name]))
