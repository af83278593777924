"""The API reference lists everything that is public, with the signature it has today."""

import inspect
from importlib import import_module
from pathlib import Path

import pytest

REFERENCE = (Path(__file__).parents[1] / "docs" / "api.md").read_text(encoding="utf-8")
INTEGRATIONS = ["dask", "lightgbm", "sklearn", "torch", "transformers", "xgboost"]


def heading(name, function):
    signature = inspect.signature(function)
    bare = [
        p.replace(annotation=p.empty) for p in signature.parameters.values() if p.name != "self"
    ]
    return f"`{name}{inspect.Signature(bare)}`"


def entries(name, value):
    """Yield how the reference must spell a function, or a class and each of its members."""
    if not inspect.isclass(value):
        yield heading(name, value)
        return
    yield heading(name, value) if hasattr(value, "update") else f"`{name}`"
    if value.__module__ != "tpfp" or issubclass(value, Warning):
        return  # the members are another library's
    inherited = dir(tuple)
    for member in {*dir(value), *inspect.get_annotations(value)} - {*inherited}:
        if not member.startswith("_"):
            found = getattr(value, member, None)
            yield heading(member, found) if inspect.isfunction(found) else f"`{member}`"


@pytest.mark.parametrize("path", ["", ".plot", *(f".integrations.{name}" for name in INTEGRATIONS)])
def test_the_reference_is_complete(path):
    if "integrations" in path:
        pytest.importorskip(path.rpartition(".")[2].replace("torch", "torchmetrics"))
    module = import_module(f"tpfp{path}")
    expected = [entry for name in module.__all__ for entry in entries(name, getattr(module, name))]
    assert [entry for entry in expected if entry not in REFERENCE] == []
