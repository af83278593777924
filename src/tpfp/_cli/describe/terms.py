"""What the page explains to a reader who did not run the command."""

from collections.abc import Iterable

from tpfp._cli.measuring import TITLES
from tpfp._results.gate import COVERAGE
from tpfp._table import find_metric

INTERVALS = (
    "A 95% interval shows how far chance in the choice of rows could have moved a figure. It says "
    "nothing about data of another kind."
)
_DIRECTIONS = {True: " Higher is better.", False: " Lower is better.", None: ""}
_TITLES = TITLES | {
    "accuracy": "Accuracy",
    "precision": "Precision",
    "recall": "Recall",
    "f1": "F1",
    "f1_macro": "Macro F1",
    "log_loss": "Log loss",
    COVERAGE: "Coverage",
}


def title_of(metric: str) -> str:
    return _TITLES.get(metric, metric)


def definitions(metrics: Iterable[str]) -> list[str]:
    """Say what each metric measures. Those of single classes share a line."""
    entries = {
        name.partition("/")[0]: find_metric(name).entry for name in metrics if name != COVERAGE
    }
    return [
        f"{name}: {entry.about}.{_DIRECTIONS[entry.higher_is_better]}"
        for name, entry in entries.items()
    ]
