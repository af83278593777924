"""Install tpfp as users do, away from the checkout. It needs the network: `make test-wheel`."""

import json
import os
import shutil
import subprocess
import sys
import venv
import zipfile
from pathlib import Path

import pytest
from packaging.tags import sys_tags
from packaging.utils import parse_wheel_filename

from tests.released import MAIN_JOB
from tpfp._runtime import targets

ROOT = Path(__file__).resolve().parents[1]
BUILT = ROOT / "build" / "wheel"  # from a git URL, by `make wheel`
FLOAT_SUMS = """
import numpy as np, tpfp
rng = np.random.default_rng(0)
for rows in (3000, 300_000):
    y, score, weight = rng.random(rows) < 0.3, rng.random(rows), rng.exponential(size=rows)
    print(tpfp.roc_auc_score(y, score, sample_weight=weight), tpfp.interval(y, score).std_error)
    print(tpfp.measure(y, score, ["average_precision", "log_loss", "brier"], sample_weight=weight))
"""
SMALL_JOB = "import tpfp; print(tpfp.f1_score([0, 1, 1], [0, 1, 0]), tpfp.f1_score([1.0], [1.0]))"
PREDICTIONS = "label,score\n1,5\n1,8\n0,3\n1,7\n0,6\n0,2\n"


@pytest.fixture
def run(tmp_path):
    def run(*command, check=True, **variables):
        environment = {k: v for k, v in os.environ.items() if k != "PYTHONPATH"}
        environment |= {name: str(value) for name, value in variables.items()}
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert not (check and done.returncode), done.stderr
        return done

    return run


def test_an_install_does_the_main_job_without_numba_or_a_home(run, tmp_path):
    (wheel,) = BUILT.glob("*.whl")
    venv.create(tmp_path / "venv", with_pip=True)
    python, home = tmp_path / "venv" / "bin" / "python", tmp_path / "home"
    home.mkdir(0o555)
    bare = {"HOME": home, "XDG_CACHE_HOME": "", "NUMBA_CACHE_DIR": ""}
    run(python, "-m", "pip", "install", "--quiet", "--no-compile", wheel)
    run(python, "-I", "-c", MAIN_JOB, **bare)

    (tmp_path / "predictions.csv").write_text(PREDICTIONS)
    command = python.with_name("tpfp")
    report = command, "report", "predictions.csv", "--json", "--plot", "curves.png"
    refused = run(*report, check=False)
    assert (refused.returncode, refused.stderr.count("\n")) == (2, 1)
    assert "tpfp[cli]" in refused.stderr
    assert "tpfp[plot]" in run(python, "-c", "import tpfp.plot", check=False).stderr

    run(python, "-m", "pip", "install", "--quiet", "--no-compile", f"{wheel}[cli]")
    assert json.loads(run(*report).stdout)["models"]["score"]["roc_auc"] == 8 / 9
    assert (tmp_path / "curves.png").read_bytes().startswith(b"\x89PNG")
    example = ROOT / "examples" / "predictions.csv", "--score", "baseline", "--score", "forest"
    imports = run(command, "report", *example, PYTHONPROFILEIMPORTTIME=1, **bare).stderr
    assert ("llvmlite" in imports, "numba" in imports) == (True, False)
    assert [*home.iterdir(), *tmp_path.rglob("__pycache__/*.kernel")] == []
    assert run(command, "--version").stdout.count("\n") == 1


def test_the_wheel_has_a_tag_that_an_index_and_an_installer_take():
    (wheel,) = BUILT.glob("*.whl")
    (tag,) = parse_wheel_filename(wheel.name)[3]
    assert tag in sys_tags()
    assert tag.platform.startswith(("manylinux", "macosx", "win"))


def test_every_dtype_and_size_is_precompiled(run):
    program = """if True:
        import sys; sys.modules["numba"] = None
        from precompile.rehearsal import rehearse
        rehearse(thorough=True)
    """
    path = os.pathsep.join(map(str, [BUILT / "site", ROOT]))
    run(sys.executable, "-c", program, PYTHONPATH=path, NUMBA_CACHE_DIR="empty")


def test_every_target_and_the_jit_give_the_same_bits(run):
    jit = run(sys.executable, "-c", FLOAT_SUMS, PYTHONPATH=ROOT / "src").stdout
    program = f"import sys; sys.modules['numba'] = None\n{FLOAT_SUMS}"
    for target in {*targets.SHIPPED} & {*targets.runnable()}:
        variables = {"NUMBA_CPU_NAME": target.name, "NUMBA_CACHE_DIR": "empty"}
        assert (
            run(sys.executable, "-c", program, PYTHONPATH=BUILT / "site", **variables).stdout == jit
        )


@pytest.mark.parametrize("change", ["source", "kernels"])
def test_precompiled_code_is_not_run_after_a_change(run, tmp_path, change):
    package = shutil.copytree(BUILT / "site" / "tpfp", tmp_path / "tpfp")
    for path in package.rglob("tallies.py" if change == "source" else "*.kernel"):
        path.write_bytes(path.read_bytes() + b"\n")
    assert run(sys.executable, "-c", SMALL_JOB, NUMBA_CACHE_DIR="new").stdout == f"{2 / 3} 1.0\n"
    assert [*(tmp_path / "new").rglob("sum_two_*.kernel")]


@pytest.mark.parametrize(
    ("switch", "reason"), [("0", "TPFP_PRECOMPILE was 0"), ("", "ended with -9")]
)
def test_a_build_without_kernels_succeeds_and_says_so(run, tmp_path, switch, reason):
    run("git", "clone", BUILT / "snapshot.git", "clone")
    (tmp_path / "clone" / "precompile" / "build.py").write_text(
        "import os; os.kill(os.getpid(), 9)"
    )
    built = run(
        sys.executable, "-m", "pip", "wheel", "-v", "--no-deps", "./clone", TPFP_PRECOMPILE=switch
    )
    assert reason in built.stdout + built.stderr
    (wheel,) = tmp_path.glob("*-py3-none-any.whl")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path)
    done = run(sys.executable, "-c", SMALL_JOB, NUMBA_CACHE_DIR="new")
    assert (done.stdout, done.stderr.count(reason)) == (f"{2 / 3} 1.0\n", 1)
    assert reason in run(sys.executable, "-m", "tpfp", "--version").stdout
