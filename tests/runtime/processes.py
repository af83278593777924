"""Run programs in new interpreters, where a crash or a hang cannot take the tests with it."""

import os
import subprocess
import sys
import textwrap

PRELUDE = """
import numpy as np, tpfp
y, score = np.array([1, 1, 0, 1, 0, 0]), np.array([5.0, 8, 3, 7, 6, 2])
big_y, big_score = np.tile(y, 50_000), np.tile(score, 50_000) + np.linspace(0, 0.5, 300_000)
"""


def start(code, **variables):
    """Start Python on the prelude and `code`. A variable of None is unset."""
    environment = os.environ | {"PYTHONWARNINGS": "error,ignore::DeprecationWarning"} | variables
    return subprocess.Popen(
        [sys.executable, "-c", PRELUDE + textwrap.dedent(code)],
        env={name: str(value) for name, value in environment.items() if value is not None},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def finish(process):
    """Return what the process printed, having checked that it ended well and in silence."""
    with process:
        try:
            output, errors = process.communicate(timeout=300)
        finally:
            process.kill()
    assert (process.returncode, errors) == (0, ""), errors
    return output.strip()


def run(code, **variables):
    return finish(start(code, **variables))
