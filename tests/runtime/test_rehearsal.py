"""The wheel has the kernels that the rehearsal reaches, so that must be all of them."""

import json

from tests.runtime.processes import run

PROGRAM = """
import gc, inspect, json, pkgutil, re
from importlib import import_module
from precompile import build, rehearsal
from tpfp._runtime.jit import Kernel

for module in pkgutil.walk_packages(tpfp._kernels.__path__, "tpfp._kernels."):
    import_module(module.name)
kernels = {found.function for found in gc.get_objects() if type(found) is Kernel}
build.record(lambda function, signature: kernels.discard(function))

measured = {name for names in rehearsal.NAMES_BY_CASE.values() for name in names}
called = re.findall("tpfp[.]([A-Za-z0-9_]+)", inspect.getsource(rehearsal))
callables = {name: getattr(tpfp, name) for name in tpfp.__all__}
print(json.dumps({
    "kernels": [function.__name__ for function in kernels],
    "metrics": [name for name in tpfp.list_metrics()["name"].tolist() if name not in measured],
    "names": [
        name for name, value in callables.items()
        if (inspect.isfunction(value) or hasattr(value, "update")) and name not in called
    ],
}))
"""


def test_the_rehearsal_reaches_every_kernel_metric_and_function():
    """If this fails, add a line to `precompile/rehearsal.py`."""
    assert json.loads(run(PROGRAM)) == {"kernels": [], "metrics": [], "names": ["set_num_threads"]}
