"""Signs that a file which reads well does not mean what it seems to. Each gets a message."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import product

import numpy as np

from tpfp._cli.columns import LABEL_NAMES, MORE_PRED_NAMES, PRED_NAMES, folded, obvious, position
from tpfp._cli.files.source import PEEK_ROWS, Source
from tpfp._cli.labels import MISSING, Classes, is_number
from tpfp._cli.messages import InputError, listed, quoted, say
from tpfp._cli.numbers import NumberReader
from tpfp._cli.request import Request
from tpfp._cli.stretch import Stretch

_ROUNDING = 0.005  # a third may be written 0.33


def mention_confidences(source: Source, request: Request) -> None:
    """Weka and PyCaret write the probability of whichever class they predict, beside that class."""
    label = folded(request.label or "")
    # PyCaret 2 calls its prediction "Label".
    beside = obvious(source.header, (*PRED_NAMES, *MORE_PRED_NAMES, "label"))
    witnesses = [name for name in (*request.preds, *beside) if folded(name) != label]
    names = [*{folded(name): name for name in (*witnesses, *request.scores)}.values()]
    if not witnesses or len(names) < 2:
        return
    try:  # what is wrong in a column that counts is reported when it is read in earnest
        page = source.peek([position(name, source.file, source.header) for name in names])
    except InputError:
        return
    cells = {
        folded(name): Stretch(source.file, name, page.rows, values[:PEEK_ROWS])
        for name, values in zip(names, page.columns, strict=False)
    }
    doubted: dict[str, str] = {}
    for score, witness in product(request.scores or request.preds, witnesses) if cells else ():
        with suppress(InputError):
            if _is_confidence(cells[folded(score)], cells[folded(witness)], source, request):
                doubted.setdefault(score, witness)
    for score, witness in doubted.items():
        say(
            f"{source.file}: {quoted(score)} looks like the confidence of the class predicted in "
            f"{quoted(witness)}, as it is high whichever class that is. If so, its results are "
            "wrong. Give --score the probability of the positive class, or pass "
            f"--pred {quoted(witness)}."
        )


def _is_confidence(scores: Stretch, predicted: Stretch, source: Source, request: Request) -> bool:
    """The likeliest of k classes has at least 1/k. A true score is highest where positive wins."""
    classes = Classes(request.positive)
    codes = classes.codes(predicted.plain())
    ((numbers, missing),) = NumberReader(request.decimal, source.expects_point).read(
        [scores.plain()]
    )
    kept = ~missing & (codes != MISSING)
    numbers, codes = numbers[kept], codes[kept]
    present = np.unique(codes)
    if len(present) < 2 or not 1 / len(present) - _ROUNDING <= numbers.min() <= numbers.max() <= 1:
        return False
    positive = classes.is_positive()[codes] & classes.has_two_sides()
    top = positive if positive.any() else codes == codes[numbers.argmax()]
    return not top.all() and bool(numbers[top].min() < numbers[~top].max())


def mention_data_as_header(source: Source, request: Request, classes: Classes) -> None:
    """Call it once the rows are read, when the classes are known."""
    labels = [name for name in (request.label, *request.preds) if name is not None]
    if (
        source.header_row is not None
        and labels
        and not request.class_scores
        and all(name in classes or is_number(name) for name in labels)
        and all(map(is_number, request.scores))
    ):
        say(
            f"{source.file}: took row {source.header_row} as the header, but "
            f"{listed([*labels, *request.scores])} look like data. If they are, that row was not "
            "counted: pass --no-header, and number the columns from 1."
        )


def mention_header_as_data(cells: Iterable[Stretch]) -> None:
    """Given the first page of a file with --no-header. Among labels, a name passes for a class."""
    for one in cells:
        name = str(one.values[0].as_py())
        if len(name) > 1 and obvious([name], (*LABEL_NAMES, *PRED_NAMES, *MORE_PRED_NAMES)):
            say(f"{one.place(0)}: {quoted(name)} looks like a header, but --no-header counts it.")
            return


def mention_lookalike_groups(where: str, names: Sequence[str]) -> None:
    earliest: dict[str, str] = {}
    for name in names:
        if (other := earliest.setdefault(" ".join(name.casefold().split()), name)) != name:
            say(f"{where}: {quoted(name)} is counted as a group apart from {quoted(other)}.")
            return
