import pytest

from tpfp._runtime import sizes, threads

_SPLIT = {
    "BATCH_ROWS": 0,
    "CACHE_ROWS": 0,
    "BLOCK_ROWS": 37,
    "STREAM_ROWS": 23,
    "THREAD_ROWS": 1,
    "MAX_CELLS": 4,
}
# Shrunken sizes send small inputs down the paths that only large ones take.
PATHS = {
    "default": {},
    "hashed": _SPLIT,
    "many buckets": _SPLIT | {"MAX_SLOTS": 2, "SPLIT_LANES": 1},
    "scattered": _SPLIT | {"MAX_SLOTS": 2, "SPLIT_LANES": 99},
    "few buckets": _SPLIT | {"MAX_SLOTS": 2, "MAX_BUCKETS": 3, "MAX_CELLS": 1 << 20},
}


@pytest.hookimpl(wrapper=True)
def pytest_collect_file():
    """Look for no doctests here: that collector would turn a test's broken import into a skip."""
    return [found for found in (yield) if type(found) is pytest.Module]


@pytest.fixture
def use_path(monkeypatch):
    defaults = {name: getattr(sizes, name) for changes in PATHS.values() for name in changes}

    def use(path, thread_count=3):
        for name, value in (defaults | PATHS[path]).items():
            monkeypatch.setattr(sizes, name, value)
        monkeypatch.setattr(threads, "chosen_count", thread_count)

    return use


@pytest.fixture(params=PATHS)
def every_path(request, use_path):
    use_path(request.param)
