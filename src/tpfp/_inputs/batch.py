"""The batch: one model's checked rows, as declared columns."""

import sys
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal, NamedTuple, TypeAlias, get_args

import numpy as np

from tpfp._inputs.columns import missing_values
from tpfp._inputs.containers import is_sparse
from tpfp._inputs.grouping import Grouping
from tpfp._inputs.labels import PositiveRule, named_and_present
from tpfp._inputs.messages import spell
from tpfp._inputs.options import Options
from tpfp._kernels.rows import ClassAxis
from tpfp._runtime import threads
from tpfp._runtime.arrays import Array

Form: TypeAlias = Literal["column", "classes", "labels"]
FORMS: dict[Form, str] = {
    "column": "one score or predicted label per row",
    "classes": "a score per class",
    "labels": "several labels per row",
}
Statistic: TypeAlias = Literal[
    "positive",
    "relevance",
    "position",
    "actual",
    "predicted",
    "order",
    "rank",
    "probabilities",  # no column: only the check that the scores are probabilities or logits
    "confidence",
    "log_loss",
    "squared_error",
    "probability",
    "value",
    "response",
]
_GIVEN = ("target", "scores", "row_numbers", "weights", "query", "scored", "has_label")
_COLUMNS = (*_GIVEN, *get_args(Statistic))
_FLOAT32_EPSILON = float(np.finfo(np.float32).eps)
Headings: TypeAlias = list[Any] | None  # the names of a frame's columns


class Convention(NamedTuple):
    """Where a public function reads its arguments differently from `measure`."""

    target: str = "y_true"  # the names of the first two arguments
    output: str = "y_score"
    forms: tuple[Form, ...] = tuple(FORMS)  # with only one, the shapes need not show the form
    tabular: bool = False  # as in scikit-learn: at most two dimensions, and the rows come first
    predicts_labels: bool = False  # floats too are predicted labels, and a matrix may be sparse
    keeps_weightless: bool = False  # rows of weight zero stay, so that their labels are classes
    keeps_unscored: bool = False  # rows that lack only a score stay, and `scored` flags the others
    keeps_unlabelled: bool = False  # rows that lack a label borrow one; see `has_label`
    sorts: bool = False  # the kernels that read the scores find NaN, and skip zero weights
    defers_padding: bool = False  # the caller runs `refuse_padded_rows` once the rows are counted
    copies: bool = True  # a stream copies the arrays that it buffers, as their owner may reuse them
    many_classes: bool = False  # a stream has had labels above 255, so these rows are no mask
    numbered: bool = False  # columns are the classes 0, 1, 2 and so on, unless something names them
    flattens: bool = False  # y_true is None, and each cell of a matrix of scores became a row
    offers_omit: bool = True  # the function has `nan_policy`
    positive_rule: PositiveRule = named_and_present
    class_rule: Callable[[Headings], Array | None] | None = None  # in place of the option `labels`
    sum_rule: Callable[["Batch", float], None] | None = None  # judges the row sum furthest from 1
    headings: Headings = None  # of a stream's first frame, which later frames are matched to


@dataclass(eq=False, repr=False)
class Batch:
    """Each column has an entry for each row. Reading one that is absent raises AttributeError.

    The reader sets `target` and `scores`, and `derive` adds the statistics that metrics need. With
    several labels per row, each of these is a matrix with a column per label.
    """

    name: str  # of the argument that held the scores
    form: Form
    size: int
    options: Options
    convention: Convention

    classes: Array | None = None  # the class of each column of scores, or the option `labels`
    headings: Headings = None  # the columns' names, if those are not the classes
    holds_labels: bool = False  # the scores are predicted labels
    integer_weights: bool = False  # the weights were given as integers or booleans
    weightless: bool = False  # some weights are zero
    graded: bool = False  # the targets are grades of relevance
    in_unit_range: bool = False  # the scores were checked to lie in [0, 1]
    epsilon: float = 0.0  # how far the log loss keeps probabilities from 0 and 1
    dropped_rows: int = 0  # how many the reader left out
    least_label: Any = None  # no true label is lower; set by a pass that saw them all anyway

    # Class scores stay where they lie, as they can be gigabytes. They replace `scores`.
    class_scores: ClassAxis = field(init=False)
    row_numbers: Array | None = field(init=False, default=None)  # in them, unless all, in order

    weights: Array | None = field(init=False, default=None)  # float64
    # Numbered from 0. `read` leaves a matrix with one for each of its rows, and not for each cell.
    query: Array | None = field(init=False, default=None)
    query_ids: Array | None = field(init=False, default=None)  # what those numbers stand for
    groups: Grouping | None = field(init=False, default=None)  # in a stream by group
    from_matrix: bool = field(init=False, default=False)  # the rows were the cells of a matrix
    labelled: bool = field(init=False, default=True)  # or else y_true was None
    target: Array = field(init=False)  # labels or numbers; beside class scores, the class's index
    scores: Array = field(init=False)  # scores or predicted labels
    scored: Array = field(init=False)  # with `keeps_unscored`, the rows that have a score
    has_label: Array = field(init=False)  # with `keeps_unlabelled`, unless all rows have one
    positive: Array = field(init=False)  # flags, or with IGNORED; beside class scores, the target
    relevance: Array = field(init=False)
    position: Array = field(init=False)  # the score, or the classes above and at the true one's
    actual: Array = field(init=False)  # the true labels, in a form that compares with `predicted`
    predicted: Array = field(init=False)
    order: Array = field(init=False)  # numbers that rank the rows; a column for each class
    rank: Array = field(init=False)  # the classes ahead of the true one; the first of equals leads
    confidence: Array = field(init=False)  # the probability of the positive, or of the top class
    log_loss: Array = field(init=False)
    squared_error: Array = field(init=False)
    probability: Array = field(init=False)  # of the positive class
    value: Array = field(init=False)  # the score, as a finite float64
    response: Array = field(init=False)  # and a continuous target

    def __len__(self) -> int:
        return self.size

    def has(self, column: str) -> bool:
        return getattr(self, column, None) is not None

    def query_by_row(self) -> Array | None:
        if self.query is None or len(self.query) == self.size:
            return self.query
        return self.query.repeat(self.size // len(self.query))

    def take(self, rows: Array) -> "Batch":
        """Return these rows, which may repeat and come in any order."""
        self.query = self.query_by_row()
        names = [*filter(self.has, _COLUMNS)]
        distinct = {id(column): column for column in (getattr(self, name) for name in names)}
        columns = threads.each(partial(_take, rows), distinct.values(), len(rows))
        taken = dict(zip(distinct, columns, strict=True))
        part = self.with_columns(
            len(rows), {name: taken[id(getattr(self, name))] for name in names}
        )
        if self.has("class_scores"):
            part.class_scores = self.class_scores
            part.row_numbers = rows if self.row_numbers is None else part.row_numbers
        return part

    def only(self, statistics: Collection[Statistic], copy: bool) -> "Batch":
        """Return the weights and these statistics alone; with `copy`, in memory of their own."""
        columns = {}
        for name in ("weights", *statistics):
            if (column := getattr(self, name, None)) is not None:
                columns[name] = column.copy() if copy else column
        return self.with_columns(self.size, columns)

    def relabelled(self, target: Array) -> "Batch":
        """Return the same scores with other true labels, and so with no statistics yet."""
        kept = {name: getattr(self, name) for name in _GIVEN if self.has(name)}
        batch = self.with_columns(self.size, kept | {"target": target})
        if self.has("class_scores"):
            batch.class_scores = self.class_scores
            batch.positive = batch.actual = target
        return batch

    @staticmethod
    def concat(batches: Sequence["Batch"]) -> "Batch":
        """Join the rows of batches that have equal `dtypes`, and no class scores."""
        first = batches[0]
        if len(batches) == 1:
            return first
        names = filter(first.has, _COLUMNS)
        columns = {name: np.concatenate([getattr(b, name) for b in batches]) for name in names}
        return first.with_columns(sum(batch.size for batch in batches), columns)

    def dtypes(self) -> tuple[np.dtype[Any] | None, ...]:
        """Return each column's dtype, or None where it is absent."""
        columns = (getattr(self, name, None) for name in _COLUMNS)
        return tuple([None if column is None else column.dtype for column in columns])

    def with_columns(self, size: int, columns: dict[str, Array]) -> "Batch":
        """Return other rows that were read as these were."""
        batch = Batch(
            self.name,
            self.form,
            size,
            self.options,
            self.convention,
            self.classes,
            self.headings,
            self.holds_labels,
            self.integer_weights,
            self.weightless,
            self.graded,
            self.in_unit_range,
            self.epsilon,
        )
        batch.labelled = self.labelled
        for name, column in columns.items():
            setattr(batch, name, column)
        return batch

    def positive_column(self) -> int | None:
        """Return the column of class scores that `pos_label` names, if it was given."""
        if self.options["pos_label"] is None or self.convention.tabular:
            return None
        if self.form != "classes" or self.classes is None:
            return None
        column: int = self.classes.tolist().index(self.options["pos_label"])
        return column

    def missing_scores(self, rows: Array) -> ValueError:
        """Return the error for NaN in these rows, which it numbers as the user's were."""
        numbers = rows if self.row_numbers is None else self.row_numbers[rows]
        return missing_values(self.name, numbers, self.convention.offers_omit)

    def require_probabilities(self, least: Any, most: Any) -> None:
        """Refuse scores with these extremes, unless they lie in [0, 1]."""
        tabular = self.convention.tabular
        remedy = "apply a sigmoid or a softmax first" if tabular else "pass {logits=True}"
        require_probabilities(self.name, least, most, remedy)
        self.in_unit_range = True


def _take(rows: Array, column: Array) -> Array:
    return column[rows] if is_sparse(column) else column.take(rows, axis=0)


def epsilon_of(dtype: np.dtype[Any]) -> float:
    """Return how far the log loss keeps probabilities from 0 and 1.

    float16 takes float32's, as its own 0.001 is larger than many a token's probability.
    """
    return _FLOAT32_EPSILON if dtype.char in "ef" else sys.float_info.epsilon


def outside_unit_range(least: Any, most: Any) -> Any:
    """Return the extreme that lies outside [0, 1], or None."""
    return least if least < 0 else most if most > 1 else None


def require_probabilities(name: str, least: Any, most: Any, remedy: str) -> None:
    if (outlier := outside_unit_range(least, most)) is not None:
        raise ValueError(
            f"{name} holds {outlier}, which is no probability from 0 to 1. If the scores are "
            f"logits, {spell(remedy)}."
        )
