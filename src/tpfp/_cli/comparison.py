"""What `tpfp compare` finds, in the shape of its JSON."""

import math
from pathlib import Path
from typing import Any, Literal

from tpfp._cli.messages import quoted, warnings_about
from tpfp._cli.predictions import Predictions
from tpfp._cli.request import Request
from tpfp._cli.uncertainty import (
    has_both_classes,
    interval_method,
    interval_options,
    undefined_is_shown,
)
from tpfp._counts.threshold_counts import ThresholdCounts, evaluate
from tpfp._inference.comparison import compare


def make_comparison(request: Request, plot: Path | None) -> dict[str, Any]:
    predictions = Predictions(request)
    rows = predictions.whole()
    true = predictions.classes.as_counted(rows.labels)
    counts = {
        name: evaluate(true, scores, sample_weight=rows.weights)
        for name, scores in rows.scores.items()
    }
    old, new = request.scores
    test = dict.fromkeys(("difference", "low", "high", "p_value"), math.nan)
    enclosing: dict[str, str | None] = {"roc": None, "pr": None}
    if has_both_classes(new, counts[new]):
        with warnings_about(f"{quoted(new)} against {quoted(old)}"):
            found = compare(true, rows.scores[new], rows.scores[old], **interval_options(rows))
        test = {key: getattr(found, key) for key in test}
        enclosing = {"roc": _enclosing(counts, "roc"), "pr": _enclosing(counts, "pr")}
    with undefined_is_shown():
        models = {
            name: {"roc_auc": one.roc_auc(), "average_precision": one.average_precision()}
            for name, one in counts.items()
        }
        if plot is not None:
            from tpfp._cli.picture import draw

            draw(plot, counts, {}, {}, request.logits)
    return predictions.summary() | {
        "models": models,
        "old": old,
        "new": new,
        **test,
        **interval_method(rows),
        "verdict": _verdict(test["low"], test["high"]),
        "enclosing": enclosing,
    }


def _enclosing(counts: dict[str, ThresholdCounts], curve: Literal["roc", "pr"]) -> str | None:
    """Name the model whose curve encloses the other's, if one does."""
    (name, first), (other, second) = counts.items()
    if first.dominates(second, curve=curve):
        return name
    return other if second.dominates(first, curve=curve) else None


def _verdict(low: float, high: float) -> str | None:
    if math.isnan(low):
        return None
    return "better" if low > 0 else "worse" if high < 0 else "unclear"
