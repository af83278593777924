"""The API reference lists everything that is public, and the docstrings describe all of it."""

import inspect
import pkgutil
import re
from importlib import import_module
from pathlib import Path

import pytest

from tpfp import integrations

REFERENCE = (Path(__file__).parents[1] / "docs" / "api.md").read_text(encoding="utf-8")
INTEGRATIONS = [m.name for m in pkgutil.iter_modules(integrations.__path__) if m.name[0] != "_"]
LIBRARIES = {"torch": "torchmetrics", "spark": "pyspark"}


def undescribed(name, value):
    """Yield what has no docstring. A field may be named in its class's instead."""
    if not value.__doc__:
        yield name
    if inspect.isclass(value) and value.__module__ == "tpfp" and not issubclass(value, Warning):
        for member in {*dir(value), *inspect.get_annotations(value)} - {*dir(tuple)}:
            found = getattr(value, member, None)
            own = (inspect.isfunction(found) or isinstance(found, property)) and found.__doc__
            if not (member[0] == "_" or own or re.search(rf"\b{member}\b", value.__doc__)):
                yield f"{name}.{member}"


@pytest.mark.parametrize("path", ["", ".plot", *(f".integrations.{name}" for name in INTEGRATIONS)])
def test_the_reference_is_complete(path):
    if "integrations" in path:
        pytest.importorskip(LIBRARIES.get(name := path.rpartition(".")[2], name))
    module = import_module(f"tpfp{path}")
    listed = re.findall(rf"^   tpfp{re.escape(path)}\.(\w+)$", REFERENCE, re.MULTILINE)
    assert sorted(listed) == sorted(module.__all__)
    assert [gap for name in listed for gap in undescribed(name, getattr(module, name))] == []
