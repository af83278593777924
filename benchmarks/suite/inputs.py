"""The promises that cost follows the job, however the input is labelled or divided."""

from functools import partial

import numpy as np

from . import measure
from .workloads import MAX_ROWS, M


def _rows(count):
    rng, count = np.random.default_rng(0), min(count, MAX_ROWS)
    y = rng.random(count) < 0.3
    return y, rng.standard_normal(count) + y


def _indexes_over_none(shift):
    """Both indexes are shuffled, as after a split, and with a shift their labels differ."""
    import pandas as pd

    import tpfp

    y, score = _rows(10 * M)
    index = np.random.default_rng(0).permutation(len(y))
    series = pd.Series(y, index), pd.Series(score, index + shift)
    calls = [partial(tpfp.roc_auc_score, *columns) for columns in (series, (y, score))]
    assert calls[0]() == calls[1]()
    return measure.ratio_of_times(*calls, 5)


def _merges_over_updates():
    import tpfp

    y, score = _rows(2 * M)
    count = min(2000, len(y))
    batches = list(zip(np.array_split(y, count), np.array_split(score, count), strict=True))

    def gather(apart):
        total = tpfp.Accumulator()
        for batch in batches:
            part = tpfp.Accumulator() if apart else total
            part.update(*batch)
            if apart:
                total.merge(part)
        return total.result()

    assert gather(True) == gather(False)
    return measure.ratio_of_times(partial(gather, True), partial(gather, False), 3)


def _long_label_over_short():
    import tpfp

    words = np.where(_rows(200_000)[0], "yes", "no").tolist()
    calls = [
        partial(tpfp.accuracy_score, [*words, last], [*words, "no"]) for last in ("x" * 2000, "x")
    ]
    assert calls[0]() == calls[1]() == len(words) / (len(words) + 1)
    return measure.extra_bytes(calls[0]) / measure.extra_bytes(calls[1])


def _lookup_among_many_over_few():
    import tpfp

    def last_of(classes):
        accumulator = tpfp.MultilabelAccumulator()
        accumulator.update(*[np.arange(2).repeat(classes).reshape(2, -1)] * 2)
        counts = accumulator.result()
        assert counts[classes - 1].roc_auc() == 1
        return lambda: counts[classes - 1]

    return measure.ratio_of_times(last_of(min(5000, MAX_ROWS)), last_of(5))


def _zoned_keys_over_plain():
    import pandas as pd

    import tpfp

    y, score = _rows(M)
    days = pd.Series(pd.to_datetime(np.arange(len(y)) % 30, unit="D"))
    calls = [partial(tpfp.by_group, y, score, keys) for keys in (days.dt.tz_localize("UTC"), days)]
    assert np.array_equal(calls[0]().positives, calls[1]().positives)
    return measure.ratio_of_times(*calls, 5)


def _objects_over_scikit_learn():
    from sklearn.metrics import roc_auc_score

    import tpfp

    y, score = _rows(M)
    calls = [partial(f, y, score.astype(object)) for f in (tpfp.roc_auc_score, roc_auc_score)]
    assert np.isclose(calls[0](), calls[1]())
    return measure.ratio_of_times(*calls, 3)


def _pooled_counts_over_one_shot():
    import tpfp

    y, score = (column.reshape(-1, 1000) for column in _rows(2 * M))
    accumulator = tpfp.MultilabelAccumulator()
    accumulator.update(y, score)
    functions = accumulator.result().roc_auc, partial(tpfp.roc_auc_score, y, score)
    calls = [partial(function, average="micro") for function in functions]
    assert calls[0]() == calls[1]()
    return measure.ratio_of_times(*calls, 5)


def _zero_weight_over_none():
    import tpfp

    y, score = _rows(10 * M)
    weights = np.ones((2, len(y)))
    weights[0, 1] = 0
    calls = [partial(tpfp.roc_auc_score, y, score, sample_weight=weight) for weight in weights]
    assert np.isclose(calls[0](), calls[1](), rtol=1e-2)
    return measure.extra_bytes(calls[0]) / measure.extra_bytes(calls[1])


def limits():
    yield "input of Python floats, over scikit-learn", _objects_over_scikit_learn, 1
    yield "input counted by label, micro AUC over one-shot", _pooled_counts_over_one_shot, 10
    yield "input with one weight of zero over none, in memory", _zero_weight_over_none, 1.25
    yield "input with equal indexes over none, 10M", partial(_indexes_over_none, 0), 1.5
    yield "input with unrelated indexes over none, 10M", partial(_indexes_over_none, 1), 1.5
    yield "input in 2,000 merges over as many updates", _merges_over_updates, 10
    yield "input with one long label over none, in memory", _long_label_over_short, 1.1
    yield "input of 5,000 classes over 5, one lookup", _lookup_among_many_over_few, 2
    yield "input of group keys with a time zone over none", _zoned_keys_over_plain, 3
