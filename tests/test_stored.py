"""What release 0.4.0 stored in formats of its own. The samples are never regenerated."""

import pickle
from pathlib import Path

import numpy as np
import pytest

import tpfp

STORED = pickle.loads(Path(__file__).with_name("stored_0.4.0.pickle").read_bytes())


@pytest.mark.parametrize("name", STORED["results"])
def test_a_result_opens_whole(name):
    stored, attributes = STORED["results"][name]
    result = pickle.loads(stored)
    np.testing.assert_equal({key: getattr(result, key) for key in attributes}, attributes)
    assert pickle.loads(pickle.dumps(result)) == result


@pytest.mark.parametrize("name", STORED["states"])
def test_a_metric_set_resumes(name):
    options, state, batch, expected = STORED["states"][name]
    metrics = tpfp.MetricSet(**options)
    metrics.load_state_dict(state)
    metrics.update(**batch)
    assert metrics.result() == pytest.approx(expected, rel=1e-12)
