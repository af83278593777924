"""Call a function of tpfp and its namesake in scikit-learn, and compare."""

import warnings

import numpy as np
from sklearn import metrics

import tpfp


def assert_parity(name, *args, **options):
    """The same values, shapes and dtypes, and a warning exactly when scikit-learn gives one."""
    if name == "fbeta_score":
        options.setdefault("beta", 2.0)
    answers = []
    for module in (tpfp, metrics):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            answers.append((getattr(module, name)(*args, **options), bool(caught)))
    (ours, we_warned), (theirs, they_warned) = answers
    _assert_same(ours, theirs)
    assert we_warned == they_warned


def _assert_same(ours, theirs):
    if isinstance(theirs, dict):
        assert list(ours) == list(theirs)
        _assert_same(tuple(ours.values()), tuple(theirs.values()))
    elif isinstance(theirs, tuple):
        for mine, other in zip(ours, theirs, strict=True):
            _assert_same(mine, other)
    elif theirs is None or isinstance(theirs, str):
        assert ours == theirs
    else:
        assert isinstance(ours, np.ndarray if np.ndim(theirs) else float)
        np.testing.assert_allclose(ours, theirs, rtol=1e-12, atol=1e-12)
        assert np.shape(ours) == np.shape(theirs)
        assert np.asarray(ours).dtype == np.asarray(theirs).dtype
