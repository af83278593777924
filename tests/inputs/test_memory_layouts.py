"""Arrays from a socket, a file or a packed record can lie anyhow in memory."""

import pickle

import numpy as np
import pytest

import tpfp
from tests.table.cases import CASES, near, quietly


def unaligned(values):
    return np.frombuffer(b"x" + values.tobytes(), values.dtype, offset=1).reshape(values.shape)


def packed_field(values):
    records = np.zeros(values.shape, [("flag", "u1"), ("value", values.dtype)])
    records["value"] = values
    return records["value"]


def big_endian(values):
    return values.astype(values.dtype.newbyteorder(">"))


def streamed(y, scores, names, **options):
    weight, query = options.pop("sample_weight"), options.pop("query")
    metrics = tpfp.MetricSet(names, **options)
    metrics.update(y, scores, sample_weight=weight, query=query)
    return metrics.result()


@pytest.mark.parametrize("lay", [unaligned, packed_field, big_endian])
@pytest.mark.parametrize("measure", [tpfp.measure, streamed])
@pytest.mark.parametrize("form", ["column", "classes", "labels"])
@pytest.mark.parametrize("extras", [(), ("sample_weight",), ("query",)])
def test_every_metric(lay, measure, form, extras):
    cases = [case for case in CASES if case.form == form and not (case.graded and extras)]
    cases = [case for case in cases if case.takes_query or "query" not in extras]
    names, (y, z, _) = [case.name for case in cases], cases[0].data(90)
    columns = {"sample_weight": 1 + np.arange(90) / 8, "query": np.arange(90) % 6}

    def result(lay):
        given = {name: lay(values) if name in extras else None for name, values in columns.items()}
        return quietly(measure, lay(y), lay(z), names, logits=True, **cases[0].options, **given)

    assert result(lay) == near(result(np.asarray))


@pytest.mark.parametrize("lay", [unaligned, packed_field, big_endian])
@pytest.mark.parametrize("name", ["accuracy", "mcc", "f1_macro"])
def test_predicted_labels(lay, name):
    y, predicted = np.random.default_rng(0).integers(0, 5, (2, 90))
    assert tpfp.measure(lay(y), lay(predicted), name) == tpfp.measure(y, predicted, name)


def test_results_unpickled_from_unaligned_buffers():
    """Dask sends a result's arrays apart from its pickle, and packs them end to end."""
    rng = np.random.default_rng(0)
    y, scores = rng.integers(0, 2, 90), rng.random(90)
    for weight in (None, rng.random(90)):
        counts, buffers = tpfp.evaluate(y, scores, sample_weight=weight), []
        data = pickle.dumps(counts, 5, buffer_callback=buffers.append)
        sent = pickle.loads(data, buffers=[memoryview(b"x" + bytes(b))[1:] for b in buffers])
        assert sent.roc_auc() == counts.roc_auc()
        assert sent.average_precision() == counts.average_precision()
        assert sent + sent == counts + counts
