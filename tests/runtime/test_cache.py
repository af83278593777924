"""Compiled kernels on disk: never stale, never trusted when damaged, never required."""

import shutil
from pathlib import Path

import pytest

import tpfp
from tests.runtime.processes import finish, run, start

AUC, RIGHT = "print(tpfp.roc_auc_score(y, score))", str(8 / 9)
COUNT_COMPILATIONS = """
import sys
print(tpfp.roc_auc_score(y, score), "compiled" if "numba" in sys.modules else "loaded")
"""


@pytest.fixture(autouse=True)
def install(tmp_path, monkeypatch):
    """A copy of the package without any compiled code, which new processes use."""
    package = tmp_path / "site" / "tpfp"
    ignore = shutil.ignore_patterns("__pycache__", "precompiled")
    shutil.copytree(Path(tpfp.__file__).parent, package, ignore=ignore)
    monkeypatch.setenv("PYTHONPATH", str(package.parent))
    monkeypatch.delenv("NUMBA_BOUNDSCHECK", raising=False)
    return package, {"NUMBA_CACHE_DIR": None, "XDG_CACHE_HOME": None, "HOME": tmp_path / "home"}


def test_a_second_process_compiles_nothing(tmp_path):
    assert run(COUNT_COMPILATIONS, NUMBA_CACHE_DIR=tmp_path) == f"{RIGHT} compiled"
    assert run(COUNT_COMPILATIONS, NUMBA_CACHE_DIR=tmp_path) == f"{RIGHT} loaded"
    checked = run(COUNT_COMPILATIONS, NUMBA_CACHE_DIR=tmp_path, NUMBA_BOUNDSCHECK=1)
    assert checked == f"{RIGHT} compiled"


def test_a_read_only_install_with_and_without_a_home(install):
    package, variables = install
    # Files where folders should be: permissions alone would not stop root.
    (package / "_runtime" / "__pycache__").touch()
    assert run(COUNT_COMPILATIONS, **variables) == f"{RIGHT} compiled"
    assert run(COUNT_COMPILATIONS, **variables) == f"{RIGHT} loaded"
    shutil.rmtree(variables["HOME"])
    variables["HOME"].touch()
    assert run(COUNT_COMPILATIONS, **variables) == f"{RIGHT} compiled"


def test_damaged_files_are_replaced(tmp_path):
    run(AUC, NUMBA_CACHE_DIR=tmp_path)
    (routines,) = tmp_path.rglob("routines_*.kernel")
    routines.write_bytes(b"")
    (path,) = tmp_path.rglob("count_rows_*.kernel")
    whole = path.read_bytes()
    inside_machine_code = 400
    one_bit = bytearray(whole)
    one_bit[inside_machine_code] ^= 1
    for damaged in (b"", whole[: len(whole) // 2], one_bit):
        path.write_bytes(damaged)
        assert run(COUNT_COMPILATIONS, NUMBA_CACHE_DIR=tmp_path) == f"{RIGHT} compiled"
    assert run(COUNT_COMPILATIONS, NUMBA_CACHE_DIR=tmp_path) == f"{RIGHT} loaded"
    assert routines.read_bytes()


def test_eight_cold_processes_with_different_dtypes(tmp_path):
    pairs = ["? f4", "i8 f4", "i4 f8", "f8 f8", "u1 f2", "i8 i8", "i2 u1", "i1 i4"]
    programs = [
        "print(tpfp.roc_auc_score(y.astype('{}'), score.astype('{}')))".format(*pair.split())
        for pair in pairs
    ]
    processes = [start(program, NUMBA_CACHE_DIR=tmp_path) for program in programs]
    assert [finish(process) for process in processes] == [RIGHT] * 8
    assert run("\n".join(programs), NUMBA_CACHE_DIR=tmp_path).split() == [RIGHT] * 8


def test_editing_a_callee_in_another_file_takes_effect(install):
    package, variables = install
    program = "print(tpfp.confusion(y, y, sample_weight=np.ones(6)).to_array().sum())"
    sums = package / "_kernels" / "sums.py"
    original = sums.read_text()
    edited = original.replace("rounded = total + term", "term *= 2; rounded = total + term")
    # The edit lands after this process has imported the old code, and before it compiles.
    edit = f"import pathlib; pathlib.Path({str(sums)!r}).write_text({edited!r})\n"
    assert run(edit + program, **variables) == "6.0"
    assert run(program, **variables) == "12.0"
    sums.write_text(original)
    assert run(program, **variables) == "6.0"
