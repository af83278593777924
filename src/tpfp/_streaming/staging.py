"""Small batches skip the reader: a kernel checks and copies each, and they are read together later.

That is ten times as fast. The checks accept only rows that the reader cannot refuse.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from tpfp._inputs.batch import Convention
from tpfp._inputs.containers import borrower, unwrapped
from tpfp._inputs.labels import VOID
from tpfp._inputs.options import Options
from tpfp._inputs.shapes import Shape, axes_of
from tpfp._inputs.statistics import MAX_VALUE, needs_unit_range
from tpfp._kernels.labels import STAGED, copy_within
from tpfp._kernels.rows import rowwise
from tpfp._runtime import sizes
from tpfp._runtime.arrays import PLAIN_LABELS, Array
from tpfp._streaming.stream import Stream, are_numbers
from tpfp._summaries import DenseMatrix

_MAX_WEIGHT = 1e100  # too light to make any total overflow
_MAX_SUM_ERROR = 0.009  # of a row of probabilities; the reader warns from 0.01
_FEWEST_BATCHES = 4  # a buffer holds this many, or copying gains nothing
_OF_PREDICTIONS = {"actual", "predicted"}


class _Range(NamedTuple):
    low: float
    high: float
    ends_only: bool = False


_ANY = _Range(-math.inf, math.inf)
_UNIT = _Range(0, 1)
_BINARY = _Range(0, 1, ends_only=True)
_FINITE = _Range(-MAX_VALUE, MAX_VALUE)


class _Column:
    """The staged values of one argument, flat."""

    def __init__(
        self, dtype: np.dtype[Any], allowed: _Range, ignored: Any, width: int, rows: int
    ) -> None:
        self.dtype = dtype
        self.borrow = borrower(dtype)
        self.width = width
        self.ends_only = allowed.ends_only
        self.widens = (wide := STAGED[dtype]) != dtype
        low, high = (_nearest(end, wide) for end in allowed[:2])
        if not (isinstance(ignored, int | float) and _nearest(ignored, dtype) == ignored):
            ignored = low
        self.bounds = np.array((low, high, ignored), wide)
        # An end that the dtype cannot hold must not turn into another label.
        self.usable = not self.ends_only or self.bounds[:2].tolist() == [*allowed[:2]]
        # Two small labels take a byte each, which keeps the buffer in cache.
        in_bytes = self.ends_only and wide.kind == "i" and max(-low, high, abs(ignored)) < 128
        self.values = np.empty(rows * width, np.int8 if in_bytes else wide)
        self.read_as = self.values.dtype if in_bytes else dtype

    def flat(self, given: Any, shape: Shape, rows: int) -> Array | None:
        """Return a batch as the kernel takes it, or None if it has another shape or dtype."""
        if (flat := self.borrow(given, shape, rows * self.width)) is None:
            given = unwrapped(given)
            if type(given) is not np.ndarray or given.shape != shape or given.dtype != self.dtype:
                return None
            flat = given.ravel()
        return flat.astype(self.bounds.dtype) if self.widens else flat

    def first(self, rows: int) -> Array:
        return self.values[: rows * self.width].astype(self.read_as, copy=False)


class StagingBuffer:
    """Rows that are checked but not yet read. They count from the assignment to `size`."""

    def __init__(
        self,
        stream: Stream,
        options: Options,
        convention: Convention,
        given: tuple[Array, ...],
        ranges: tuple[_Range, _Range],
    ) -> None:
        self.form = stream.layout.form
        self.size = 0
        self.capacity = _capacity(stream.layout.width)
        self.dtypes = tuple(values.dtype for values in given)
        self._options = options
        self._forms = convention.forms
        self._expected: tuple[int, tuple[Shape, ...]] = 0, ()  # a batch's rows, and its shapes
        self._width = width = max(stream.layout.width, 1)
        self._sums_to_one = self.form == "classes" and ranges[1] == _UNIT
        per_row = width if self.form == "labels" else 1
        self._columns = [
            _Column(given[0].dtype, ranges[0], options["ignore_index"], per_row, self.capacity),
            _Column(given[1].dtype, ranges[1], None, width, self.capacity),
        ]
        if len(given) > 2:
            self._columns.append(
                _Column(given[2].dtype, _Range(0, _MAX_WEIGHT), None, 1, self.capacity)
            )
        self._kernel_dtypes = None if any(c.widens for c in self._columns) else self.dtypes

    @classmethod
    def of(
        cls, stream: Stream, options: Options, convention: Convention, given: tuple[Array, ...]
    ) -> "StagingBuffer | None":
        """Return an empty buffer for labels, scores and any weights of these dtypes, or None."""
        width = stream.layout.width
        most = _capacity(width) * max(width, 1) // _FEWEST_BATCHES
        plain = all(values.dtype in PLAIN_LABELS for values in given)
        if not (plain and 0 < given[1].size <= most) or stream.layout.by_query:
            return None
        if len(given) > 2 and given[2].dtype.kind != "f":
            return None
        ranges = _allowed(stream, options, convention, given[0].dtype, given[1].dtype)
        if ranges is None:
            return None
        buffer = cls(stream, options, convention, given, ranges)
        return buffer if all(column.usable for column in buffer._columns) else None

    def emptied(self) -> "StagingBuffer":
        """Return an empty buffer in the same memory. This one holds its rows until that is used."""
        empty = object.__new__(StagingBuffer)
        empty.__dict__ = vars(self) | {"size": 0}
        return empty

    def expect(self, given: tuple[Array, ...]) -> int:
        """Get ready for batches of these shapes. Return their rows, or 0 if they do not suit."""
        shapes = tuple([values.shape for values in given])
        if shapes != self._expected[1]:
            if not (rows := self._count_rows(*shapes)):
                return 0
            self._expected = rows, shapes
        return self._expected[0]

    def append(self, true: Any, scores: Any, weights: Any) -> bool:
        """Take all the rows of an expected batch, or take none and return False."""
        size, columns = self.size, self._columns
        rows, shapes = self._expected
        if size + rows > self.capacity or len(shapes) != (2 if weights is None else 3):
            return False
        first, second = columns[0], columns[1]
        if (
            type(true) is type(scores) is np.ndarray
            and (true.shape, scores.shape) == shapes
            and (true.dtype, scores.dtype) == self._kernel_dtypes
        ):
            true, scores = true.ravel(), scores.ravel()
        else:
            true, scores = first.flat(true, shapes[0], rows), second.flat(scores, shapes[1], rows)
            if true is None or scores is None:
                return False
        copy = copy_within.run  # a method of `_Column` would take a tenth of an update
        if not (
            copy(true, first.bounds, first.ends_only, first.values, size * first.width)
            and copy(scores, second.bounds, second.ends_only, second.values, size * second.width)
        ):
            return False
        if weights is not None:
            flat = columns[2].flat(weights, shapes[2], rows)
            if flat is None or not copy(flat, columns[2].bounds, False, columns[2].values, size):
                return False
        if self._sums_to_one:
            copied = second.values.reshape(-1, self._width)[size : size + rows]
            if abs(rowwise.range_and_sum(copied)[2] - 1) > _MAX_SUM_ERROR:
                return False
        self.size = size + rows
        return True

    def arrays(self) -> tuple[Array, Array, Array | None]:
        """Return the labels, the scores and the weights, with any classes on the last axis."""
        true, scores, *weights = (column.first(self.size) for column in self._columns)
        if self.form != "column":
            scores = scores.reshape(-1, self._width)
        if self.form == "labels":
            true = true.reshape(-1, self._width)
        return true, scores, weights[0] if weights else None

    def _count_rows(self, true: Shape, scores: Shape, weights: Shape | None = None) -> int:
        try:
            form, shape, axis = axes_of(true, "", scores, self._options, self._forms)
        except (TypeError, ValueError):
            return 0
        rows = math.prod(shape)
        last = axis is None or (axis == len(scores) - 1 and scores[axis] == self._width)
        whole = rows * self._width == math.prod(scores) and weights in (None, shape)
        return rows if form == self.form and last and whole and rows <= self.capacity else 0


def _capacity(width: int) -> int:
    return min(4 * sizes.CACHE_ROWS, sizes.BLOCK_ROWS // max(width, 1))


def _nearest(number: float, dtype: np.dtype[Any]) -> float:
    """Return a number of this dtype: the same, or else one near it that is finite if it is."""
    if dtype.kind == "f":
        most = float(np.finfo(dtype).max)
        return (
            number if abs(number) == math.inf else float(dtype.type(min(max(number, -most), most)))
        )
    low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    return int(min(max(number, low), high))


def _allowed(
    stream: Stream,
    options: Options,
    convention: Convention,
    true: np.dtype[Any],
    scores: np.dtype[Any],
) -> tuple[_Range, _Range] | None:
    """Return the labels and the scores that the stream surely takes, if a range can say that."""
    layout, statistics = stream.layout, {*stream.selection.statistics}
    by_dtype = scores.kind != "f" and not options["logits"] and options["threshold"] is None
    holds_labels = convention.predicts_labels or by_dtype
    if "relevance" in statistics and layout.form != "classes":
        return None
    if layout.form == "classes":
        if layout.names is not None or true.kind not in "iu" or scores.kind != "f":
            return None
        reads_values = statistics & {"order", "probabilities"} or needs_unit_range(
            statistics - {"predicted"}, options
        )
        return _Range(0, layout.width - 1), _UNIT if reads_values and not options[
            "logits"
        ] else _ANY
    bounds = (
        _UNIT
        if needs_unit_range(statistics, options)
        else _FINITE
        if "value" in statistics
        else _ANY
    )
    if layout.form == "labels":
        return _BINARY, _BINARY if holds_labels else bounds
    may_hold_labels = scores.kind == "f" and options["task"] == "multiclass"
    if holds_labels != layout.holds_labels or may_hold_labels or layout.label is None:
        return None
    if statistics <= {"value", "response"}:
        return _FINITE, _FINITE
    if holds_labels and "predicted" in statistics:
        whole = (
            true.kind != "f" and scores.kind != "f" and not isinstance(layout.label, str | bytes)
        )
        classes = (
            _class_numbers(stream, options) if whole and statistics <= _OF_PREDICTIONS else None
        )
        return None if classes is None else (classes, classes)
    seen = stream.seen  # a third label may be an error, so both must be known
    if len(seen) != 2 or not all(
        isinstance(label, int | float) and abs(label) < 2**53 for label in seen
    ):
        return None
    return _Range(seen[0], seen[1], ends_only=True), bounds


def _class_numbers(stream: Stream, options: Options) -> _Range | None:
    """Return the range of true and predicted labels that need no check but this."""
    most: float = 1 if options["task"] == "binary" else math.inf
    if (classes := options["labels"]) is not None:
        return _Range(0, min(most, len(classes) - 1)) if are_numbers(classes) else None
    if any(isinstance(aggregator, DenseMatrix) for aggregator in stream.selection.aggregators):
        return None  # which limits its classes
    return _Range(0, most if stream.many_classes else min(most, VOID - 1))
