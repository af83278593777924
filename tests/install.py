"""Install tpfp as users do, away from the checkout. It needs the network: `make test-install`."""

import subprocess
import sys
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
MAIN_JOB = """
import pathlib, sys, numpy as np, tpfp
package = pathlib.Path(tpfp.__file__).parent
assert package.is_relative_to(sys.prefix) and (package / "py.typed").exists()
y, score = np.tile([1, 1, 0, 1, 0, 0], 50_000), np.tile([5, 8, 3, 7, 6, 2], 50_000)
score = score + np.linspace(0, 0.5, len(y))
assert tpfp.roc_auc_score(y, score) == tpfp.evaluate(y, score).roc_auc() == 8 / 9
assert tpfp.f1_score(y, score > 4) == 6 / 7
"""


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_install_does_the_main_job(source, tmp_path):
    def run(*command):
        return subprocess.run(command, cwd=tmp_path).returncode

    target = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        assert run(sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", ROOT) == 0
        (target,) = tmp_path.glob("*.whl")
    venv.create(tmp_path / "venv", with_pip=True)
    python = tmp_path / "venv" / "bin" / "python"
    assert run(python, "-m", "pip", "install", "--quiet", target) == 0
    assert run(python, "-I", "-c", MAIN_JOB) == 0
