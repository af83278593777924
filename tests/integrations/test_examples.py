import re
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.mark.parametrize(
    ("script", "library", "output"),
    [
        ("pytorch_loop.py", "torchmetrics", r"epoch 4: accuracy 0\.(8[5-9]|9)"),
        ("lightgbm_early_stopping.py", "lightgbm", r"(?s)aucpr_tpfp: (0\.\d{4}).*precision of \1"),
        ("dask_cluster.py", "distributed", r"AUC 0\.760"),
    ],
)
def test_examples(script, library, output):
    pytest.importorskip(library)
    assert re.search(
        output, subprocess.check_output([sys.executable, EXAMPLES / script], text=True)
    )
