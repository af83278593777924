"""Have the linker refuse each kernel that uses an intrinsic in turn, and compare the results."""

import json
import logging
import pkgutil
from importlib import import_module
from inspect import isfunction
from unittest.mock import patch

import numpy as np

import tpfp
from tests.conftest import PATHS
from tpfp._runtime import cache, compiler, intrinsics, linker, sizes
from tpfp._runtime.jit import Kernel

RANDOM = np.random.default_rng(0)
Y = RANDOM.integers(0, 2, 400)
SCORE = (RANDOM.normal(size=400) + Y).round(2)
WEIGHT = RANDOM.integers(1, 9, 400).astype(float)
GROUP = np.arange(400) % 4
LOGITS = RANDOM.normal(size=(400, 4))


def pooled_area():
    metrics = tpfp.MetricSet("roc_auc", max_thresholds=16)
    metrics.update(Y, SCORE)
    return metrics.result()["roc_auc"]


def rare_areas():
    y = np.arange(400)[:, None] % 100 == np.arange(4)
    with patch.dict(vars(sizes), RARE_MIN_ROWS=0, RARE_ONE_IN=1):
        return tpfp.roc_auc_score(y[:, 0], LOGITS[:, 0]), tpfp.roc_auc_score(y, LOGITS)


JOBS = [
    lambda: tpfp.roc_auc_score(Y, SCORE),
    lambda: tpfp.roc_auc_score(Y, SCORE, sample_weight=WEIGHT),
    lambda: tpfp.roc_curve(Y, SCORE),
    lambda: tpfp.compare(Y, SCORE, WEIGHT).low,
    lambda: tpfp.measure(Y, SCORE, "ndcg@9", query=GROUP),
    lambda: tpfp.measure(Y, SCORE, "roc_auc", query=GROUP),
    pooled_area,
    lambda: [*tpfp.measure(Y, SCORE, ["roc_auc", "ks"]).values()],
    lambda: tpfp.check(Y, SCORE, WEIGHT, metrics="mean", by=GROUP).low,
    rare_areas,
    lambda: tpfp.measure(GROUP, LOGITS, "roc_auc", logits=True),
    lambda: tpfp.measure(GROUP, LOGITS, "accuracy", logits=True),
    lambda: tpfp.measure(GROUP, np.tile(LOGITS, 20), "log_loss", logits=True),
]


def uses_intrinsic(function):
    named = (function.__globals__.get(name) for name in function.__code__.co_names)
    called = [found for found in named if isfunction(found) and found is not function]
    return any(found in intrinsics.ALL or uses_intrinsic(found) for found in called)


def kernels_with_intrinsics():
    for module in pkgutil.walk_packages(tpfp._kernels.__path__, "tpfp._kernels."):
        for found in vars(import_module(module.name)).values():
            own = isinstance(found, Kernel) and found.function.__module__ == module.name
            if own and uses_intrinsic(found.function):
                yield found


def answer(job, path):
    with patch.dict(vars(sizes), PATHS[path]):
        return np.ravel(job())


def outcome(kernel):
    """Run the first job that reaches the kernel, as usual and with that kernel refused."""
    for job in JOBS:
        for path in PATHS:
            with patch.object(kernel, "run", wraps=kernel._miss) as run:
                usual = answer(job, path)
            if run.called:
                return "same" if np.array_equal(refused(kernel, job, path), usual) else "differs"
    return "no job reaches it"


def refused(kernel, job, path):
    with (
        patch.object(kernel, "run", Kernel(kernel.function).run),
        patch.object(cache, "load", return_value=None),
        patch.object(compiler, "_lower", side_effect=linker.NotSelfContainedError) as link,
    ):
        found = answer(job, path)
    assert {call.args[0] for call in link.call_args_list} == {kernel.function}
    return found


def main():
    logging.disable()
    assert compiler.makes_object_files()
    outcomes = {}
    for kernel in kernels_with_intrinsics():
        module = kernel.function.__module__.removeprefix("tpfp._kernels.")
        outcomes[f"{module}.{kernel.function.__name__}"] = outcome(kernel)
    print(json.dumps(outcomes))
