"""Turn saved lists back into summaries, and check them. Kernels trust a summary's arrays."""

from typing import Any

import numpy as np

from tpfp._counts.consistency import require, stored_labels
from tpfp._counts.summaries import ByClass, Ranking, Totals
from tpfp._counts.summaries.kind import require_alike
from tpfp._inputs.columns import is_text

_UNLIKE = "its summaries are not those of its metrics"


def restored(saved: Any, like: Any) -> Any:
    """Return `saved` in the types of `like`, which is the same summary of other rows."""
    if isinstance(like, list | tuple):
        require(type(saved) is list and len(saved) == len(like), _UNLIKE)
        parts = [*map(restored, saved, like)]
        if not hasattr(like, "_fields"):
            return type(like)(parts)
        require(_is_sound(summary := type(like)(*parts), like), "a summary contradicts itself")
        return summary
    if isinstance(like, np.ndarray):
        require(type(saved) is np.ndarray and saved.ndim == like.ndim, _UNLIKE)
        require(not (saved != saved).any(), "a summary holds NaN")
        return np.ascontiguousarray(saved)
    return saved


def _is_sound(summary: Any, like: Any) -> Any:
    match summary:
        case Totals(sums, errors):
            settled = isinstance(errors, float) or errors.shape == sums.shape
            return settled and sums.shape == like.sums.shape and _are_counts(summary.weight)
        case ByClass(labels, _, form, outcomes):
            require_alike(summary, like, same_classes=form != "column")
            shape = 1, len(stored_labels(labels)) + (form != "labels")
            return all(counts.shape == shape and _are_counts(counts) for counts in outcomes)
        case Ranking(starts, scores, grades, ideal_starts, ideal, relevant, weights):
            ends = [[0, len(scores)], [0, len(ideal)]] == [starts.tolist(), ideal_starts.tolist()]
            sizes = len(grades) == len(scores) > 0 and len(relevant) == len(weights) == 1
            counts = starts, grades, ideal_starts, ideal, relevant, weights
            return ends and sizes and not is_text(scores) and all(map(_are_counts, counts))
    return True


def _are_counts(values: Any) -> Any:
    return values.dtype in (np.int64, np.float64) and ((values >= 0) & (values < np.inf)).all()
