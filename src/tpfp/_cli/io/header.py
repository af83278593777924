"""Find the header, and in it the columns that were named or whose names are obvious."""

import re
import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import replace

from tpfp._cli.messages import InputError, listed, quoted
from tpfp._cli.options import ATTRIBUTE_KINDS, Request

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
MORE_PRED_NAMES = (
    "pred_label", "pred_class", "predicted_class", "prediction_label", ".pred_class", "_into_",
)  # fmt: skip
MODEL_NAMES = SCORE_NAMES, PRED_NAMES, MORE_SCORE_NAMES, MORE_PRED_NAMES
_MOST_LISTED = 100


def folded(name: str) -> str:
    """Return a name without its letter case, spacing and way of storing accents."""
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())


def header_score(cells: Sequence[str], request: Request) -> tuple[int, int]:
    """Score a row as the header: by the wanted columns that it names, else by its words."""
    names = [*map(folded, set(cells))]
    found = sum(folded(name) in names for name in request.columns)
    for pattern in filter(is_pattern, request.class_scores):
        found += pattern != "*" and any(_class_in(name, pattern) for name in names)
    if request.label is None:
        found += bool(obvious(names, LABEL_NAMES))
    if not request.models:
        found += bool(obvious(names, sum(MODEL_NAMES, ())))
    return (found, 0) if found > 1 else (0, sum(map(_is_word, names)))


def _is_word(name: str) -> bool:
    """Tidymodels writes .pred_Yes, SAS writes _INTO_ and SPSS writes $R-churn."""
    return name.lstrip("._$")[:1].isalpha()


def with_obvious_columns(request: Request, file: str, header: Sequence[str]) -> Request:
    """Fill in the label and the model's column, where the request leaves them out."""
    return _with_model(_with_label(request, file, header, needed=True), file, header)


def with_join_columns(
    request: Request, file: str, header: Sequence[str], earlier: Sequence[Request], is_truth: bool
) -> Request:
    """Do the same for one table of a join, and drop the attribute columns that it lacks."""
    here = {*map(folded, header)}
    if request.no_header and request.truth and not is_truth:  # a number is another column here
        here -= {*earlier[0].names(*ATTRIBUTE_KINDS)} - {*request.ids}

    def if_here(name: str | None) -> str | None:
        return name if name is not None and folded(name) in here else None

    if request.label is None or not is_truth:
        label = request.label or next((one.label for one in earlier if one.label), None)
        # A submission's column of predictions often has the name of the truth's.
        is_model = label is not None and folded(label) in map(folded, request.models)
        is_sought = request.label is None and (is_truth or request.truth is None)
        request = replace(request, label=None if is_model else if_here(label))
        if is_sought:
            request = _with_label(request, file, header, needed=is_truth)
    if not is_truth:
        if not request.models and earlier and all(map(if_here, earlier[-1].models)):
            request = replace(request, scores=earlier[-1].scores, preds=earlier[-1].preds)
        request = _with_model(request, file, header)
    return replace(
        request,
        weight=if_here(request.weight),
        query=if_here(request.query),
        cluster=if_here(request.cluster),
        by=tuple(filter(if_here, request.by)),
        bands=tuple(filter(if_here, request.bands)),
    )


def _with_label(request: Request, file: str, header: Sequence[str], needed: bool) -> Request:
    if request.label is not None or not request.needs_label:
        return request
    labels = obvious(_unused(request, header), LABEL_NAMES)
    if len(labels) > 1 or (needed and not labels):
        problem = f"any of {listed(labels)} may be" if labels else "no column is evidently"
        raise _no_column(file, header, f"{problem} the true label. Pass --label")
    return replace(request, label=labels[0]) if labels else request


def _with_model(request: Request, file: str, header: Sequence[str]) -> Request:
    if request.models:
        return request
    unused = _unused(request, header)
    for names in MODEL_NAMES:
        if found := obvious(unused, names):
            needs_scores = request.query is not None or request.is_continuous
            if needs_scores or names in (SCORE_NAMES, MORE_SCORE_NAMES):
                return replace(request, scores=found)
            return replace(request, preds=found)
    problem = "no column is evidently a prediction. Pass --score or --pred, or --class-scores"
    raise _no_column(file, header, problem)


def _unused(request: Request, header: Sequence[str]) -> list[str]:
    used = {*map(folded, request.columns)}
    return [name for name in header if folded(name) not in used]


def is_pattern(name: str) -> bool:
    return "*" in name


def class_columns(
    pattern: str, file: str, header: Sequence[str], taken: Collection[int]
) -> dict[str, int]:
    """Return where each class's column is. The class is what the pattern's `*` stands for."""
    found: dict[str, int] = {}
    for at, name in enumerate(header):
        is_prediction = obvious([name], (*PRED_NAMES, *MORE_PRED_NAMES))  # .pred_class for .pred_*
        its_class = at not in taken and not is_prediction and _class_in(name, pattern)
        if its_class and found.setdefault(its_class, at) != at:
            raise _named_twice(file, name.strip(), found[its_class], at)
    if len(found) < 2:
        matches = "only one column" if found else "no column"
        raise _no_column(file, header, f"{quoted(pattern)} matches {matches}")
    return found


def _class_in(name: str, pattern: str) -> str:
    start, end = map(re.escape, unicodedata.normalize("NFC", pattern).strip().split("*", 1))
    found = re.fullmatch(f"(?is){start}(.+){end}", unicodedata.normalize("NFC", name).strip())
    return found[1].strip() if found else ""


def position(name: str, file: str, header: Sequence[str]) -> int:
    """Return where a column is. An exact match wins over one in another letter case."""
    found = [i for i, other in enumerate(header) if other.strip() == name.strip()]
    found = found or [i for i, other in enumerate(header) if folded(other) == folded(name)]
    if not found:
        raise _no_column(file, header, f"there is no column {quoted(name)}")
    if len(found) > 1:
        raise _named_twice(file, name, *found[:2])
    return found[0]


def obvious(header: Sequence[str], known: Sequence[str]) -> tuple[str, ...]:
    return tuple(name.strip() for name in header if folded(name).replace(" ", "_") in known)


def numbered(count: int) -> list[str]:
    """Return the names of the columns of a file without a header."""
    return [*map(str, range(1, count + 1))]


def _named_twice(file: str, name: str, first: int, second: int) -> InputError:
    return InputError(
        f"{file}: columns {first + 1} and {second + 1} of the header are both named "
        f"{quoted(name)}. Rename one."
    )


def _no_column(file: str, header: Sequence[str], problem: str) -> InputError:
    names = [name.strip() for name in header if name.strip()]
    undecoded = any(unicodedata.category(char) == "Cs" for char in "".join(names[:_MOST_LISTED]))
    hint = " The header is not UTF-8: pass --encoding, such as gb18030 or cp1252." * undecoded
    cells = names[0].split() if len(names) == 1 else names  # spaces separate TREC's columns
    numbers = (re.fullmatch(r"[+-]?\d+([.,]\d+)?", cell) for cell in cells[:_MOST_LISTED])
    if any(numbers) and names != numbered(len(names)):
        hint += " If that is a row of data, add a header above it or pass --no-header."
    return InputError(f"{file}: {problem}. The columns are {listed(names, _MOST_LISTED)}.{hint}")
