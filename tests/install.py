"""Install tpfp as users do, away from the checkout. It needs the network: `make test-install`."""

import json
import os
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
PREDICTIONS = "label,score\n1,5\n1,8\n0,3\n1,7\n0,6\n0,2\n"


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
    if source == "wheel":
        check_the_extras(python, target, tmp_path)


def check_the_extras(python, wheel, folder):
    def run(*command):
        environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)

    (folder / "predictions.csv").write_text(PREDICTIONS)
    report = python.with_name("tpfp"), "report", "predictions.csv", "--json", "--plot", "curves.png"
    refused = run(*report)
    assert (refused.returncode, refused.stderr.count("\n")) == (2, 1)
    assert "tpfp[cli]" in refused.stderr
    assert "tpfp[plot]" in run(python, "-c", "import tpfp.plot").stderr

    assert run(python, "-m", "pip", "install", "--quiet", f"{wheel}[cli]").returncode == 0
    assert json.loads(run(*report).stdout)["models"]["score"]["roc_auc"] == 8 / 9
    assert (folder / "curves.png").read_bytes().startswith(b"\x89PNG")
