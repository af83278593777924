"""Find the header, and in it the columns that were named or whose names are obvious."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import replace

from tpfp._cli.messages import InputError, listed, quoted
from tpfp._cli.request import Request

LABEL_NAMES = (
    "label", "labels", "y", "y_true", "true_label", "target", "truth", "ground_truth", "actual",
    "class", "outcome",
)  # fmt: skip
SCORE_NAMES = (
    "score", "scores", "y_score", "prob", "proba", "probability", "y_prob", "y_proba", "logit",
)  # fmt: skip
PRED_NAMES = "pred", "preds", "y_pred", "prediction", "predictions", "predicted", "predicted_label"
# These count only where none of the above is found, so that they never change a file's models.
MORE_SCORE_NAMES = (
    *("pred_proba", "pred_prob", "pred_score", "y_pred_proba", "y_pred_prob", "predict_proba"),
    *("predicted_proba", "predicted_prob", "predicted_probability", "prediction_score"),
)
MORE_PRED_NAMES = "pred_label", "pred_class", "predicted_class", "prediction_label"
MODEL_NAMES = SCORE_NAMES, PRED_NAMES, MORE_SCORE_NAMES, MORE_PRED_NAMES
_MOST_LISTED = 100


def folded(name: str) -> str:
    """Return a name without its letter case, spacing and way of storing accents."""
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())


def likeness_to_header(cells: Sequence[str], request: Request) -> tuple[int, int]:
    """Rate a row by the wanted columns that it names or, failing that, by its words."""
    names = [*map(folded, set(cells))]
    found = sum(folded(name) in names for name in request.columns)
    if request.label is None:
        found += bool(obvious(names, LABEL_NAMES))
    if not (request.scores or request.preds):
        found += bool(obvious(names, sum(MODEL_NAMES, ())))
    return (found, 0) if found > 1 else (0, sum(name[:1].isalpha() for name in names))


def with_obvious_columns(request: Request, file: str, header: Sequence[str]) -> Request:
    """Fill in the label and the model's column, where the request leaves them out."""
    unused = [name for name in header if folded(name) not in map(folded, request.columns)]
    if request.label is None:
        labels = obvious(unused, LABEL_NAMES)
        if len(labels) != 1:
            problem = f"any of {listed(labels)} may be" if labels else "no column is evidently"
            raise _no_column(file, header, f"{problem} the true label. Pass --label")
        request = replace(request, label=labels[0])
    if request.scores or request.preds:
        return request
    for names in MODEL_NAMES:
        if found := obvious(unused, names):
            if names in (SCORE_NAMES, MORE_SCORE_NAMES):
                return replace(request, scores=found)
            return replace(request, preds=found)
    raise _no_column(file, header, "no column is evidently a prediction. Pass --score or --pred")


def position(name: str, file: str, header: Sequence[str]) -> int:
    """Return where a column is. An exact match wins over one in another letter case."""
    found = [i for i, other in enumerate(header) if other.strip() == name.strip()]
    found = found or [i for i, other in enumerate(header) if folded(other) == folded(name)]
    if not found:
        raise _no_column(file, header, f"there is no column {quoted(name)}")
    if len(found) > 1:
        raise InputError(
            f"{file}: columns {found[0] + 1} and {found[1] + 1} of the header are both named "
            f"{quoted(name)}. Rename one."
        )
    return found[0]


def obvious(header: Sequence[str], known: Sequence[str]) -> tuple[str, ...]:
    return tuple(name.strip() for name in header if folded(name).replace(" ", "_") in known)


def _no_column(file: str, header: Sequence[str], problem: str) -> InputError:
    names = [name.strip() for name in header if name.strip()]
    undecoded = any(unicodedata.category(char) == "Cs" for char in "".join(names[:_MOST_LISTED]))
    hint = " The header is not UTF-8: pass --encoding, such as gb18030 or cp1252." * undecoded
    if any(re.fullmatch(r"[+-]?\d+([.,]\d+)?", name) for name in names[:_MOST_LISTED]):
        hint += " If that is a row of data, add a header above it."
    return InputError(f"{file}: {problem}. The columns are {listed(names, _MOST_LISTED)}.{hint}")
