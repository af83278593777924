"""Install a wheel with pip and with uv, away from the checkout, and use it: `make dist`."""

import os
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

MAIN_JOB = """
import pathlib, sys, numpy as np, tpfp
package = pathlib.Path(tpfp.__file__).parent
assert package.resolve().is_relative_to(pathlib.Path(sys.prefix).resolve())
assert (package / "py.typed").exists()
y, score = np.tile([1, 1, 0, 1, 0, 0], 50_000), np.tile([5, 8, 3, 7, 6, 2], 50_000)
score = score + np.linspace(0, 0.5, len(y))
assert tpfp.roc_auc_score(y, score) == tpfp.evaluate(y, score).roc_auc() == 8 / 9
assert tpfp.f1_score(y, score > 4) == 6 / 7
assert "numba" not in sys.modules
"""

if __name__ == "__main__":
    wheel = Path(sys.argv[1]).resolve()
    for installer in ("pip", "uv"):
        with tempfile.TemporaryDirectory() as folder:
            venv.create(folder, with_pip=installer == "pip")
            python = Path(folder, "Scripts/python.exe" if os.name == "nt" else "bin/python")
            by_pip = python, "-m", "pip", "install", "--no-compile"
            by_uv = sys.executable, "-m", "uv", "pip", "install", "--python", python
            subprocess.run(
                [*(by_pip if installer == "pip" else by_uv), "--quiet", wheel], check=True
            )
            subprocess.run([python, "-I", "-c", MAIN_JOB], cwd=folder, check=True)
        print(f"{wheel.name} works when {installer} installs it.")
