"""A stream's state: the summaries of its rows, and the batches that wait to join them."""

from collections import defaultdict
from typing import Any, NamedTuple, Self

import numpy as np

from tpfp._inputs.batch import FORMS, Batch, Convention, Form, Headings
from tpfp._inputs.classes import numbered_classes
from tpfp._inputs.labels import VOID, same_kind
from tpfp._inputs.messages import listed
from tpfp._inputs.options import Options
from tpfp._inputs.reader import read
from tpfp._runtime import sizes
from tpfp._runtime.arrays import Array
from tpfp._streaming.repeats import NO_QUERIES
from tpfp._table import Selection

_BATCH_OVERHEAD = 64  # a buffered batch takes the memory of this many values besides its own
_SAFE_WEIGHT = 2.0**62  # below this, no later addition can overflow


class Layout(NamedTuple):
    """What the first batch of a stream settles for all the others."""

    form: Form
    by_query: bool
    width: int  # the number of classes, if each has a column; otherwise 0
    names: Array | None  # those classes, unless they are 0, 1, 2 and so on
    label: Any = None  # beside one column, a true label
    holds_labels: bool = False  # whether that column has predicted labels
    headings: Headings = None  # of the first frame whose columns are not named after the classes

    @classmethod
    def of(cls, batch: Batch) -> Self:
        by_query, classes = batch.query is not None, batch.classes
        if batch.form == "column" or classes is None:
            return cls(
                batch.form,
                by_query,
                0,
                None,
                batch.target.item(0) if batch.labelled else None,
                batch.holds_labels,
            )
        names = None if are_numbers(classes) else classes
        return cls(batch.form, by_query, len(classes), names, headings=batch.headings)

    @property
    def classes(self) -> Array:
        return numbered_classes(self.width) if self.names is None else self.names

    def joined(self, other: "Layout", predicts: bool) -> "Layout":
        """Return the layout of both, or raise. With `predicts`, labels and scores do not mix."""
        if other.form != self.form:
            raise ValueError(
                f"These rows have {FORMS[other.form]}, but earlier ones had {FORMS[self.form]}. "
                "Pass all batches in one form."
            )
        if other.by_query != self.by_query:
            raise ValueError("Only some batches have a query. Pass it with all of them, or none.")
        if other.width != self.width or other.names is not self.names:
            ours, theirs = self.classes.tolist(), other.classes.tolist()
            if ours != theirs:
                raise ValueError(
                    f"These scores are for the {len(theirs):,} classes {listed(theirs)}, but "
                    f"earlier ones were for {listed(ours)}. Keep to one set of classes, and unless "
                    "they are 0, 1, 2 and so on, pass labels."
                )
        if predicts and other.holds_labels != self.holds_labels:
            kinds = ["scores", "predicted labels"]
            raise ValueError(
                f"This batch holds {kinds[other.holds_labels]}, but an earlier one held "
                f"{kinds[self.holds_labels]}: floats are scores, and other types are labels. Give "
                "all batches one type or, if all are scores, pass threshold."
            )
        if (
            predicts
            and type(other.label) is not type(self.label)
            and None not in (self.label, other.label)
        ):
            both = (np.array([layout.label], object) for layout in (other, self))
            same_kind("this batch", next(both), "an earlier one", next(both))
        return (
            self._replace(headings=other.headings) if other.headings and not self.headings else self
        )

    def example(self, options: Options, convention: Convention) -> Batch:
        """Return one row of this layout. Its summaries show what saved ones must look like."""
        true: Any = None if self.label is None else [self.label]
        scores: Any = (true or [0]) if self.holds_labels else [0.5]
        if self.width:
            scores = np.full((1, self.width), 1 / self.width)
            true = self.classes[:1] if self.form == "classes" else scores > 0
        plain = options | {"class_axis": None, "ignore_index": None}
        batch = read(true, scores, None, [0] if self.by_query else None, plain, convention)
        batch.options = options  # loaded summaries take these, to keep ignore_index out of means
        return batch


def are_numbers(classes: Array) -> bool:
    """Tell whether the classes are 0, 1, 2 and so on, which a batch shows by its shape alone."""
    numbers = numbered_classes(len(classes))
    return classes is numbers or (classes.dtype.kind == "i" and bool((classes == numbers).all()))


def _has_many_classes(batch: Batch) -> bool:
    if not (batch.holds_labels and batch.form == "column" and len(batch) <= sizes.CACHE_ROWS):
        return False
    both = batch.target, batch.scores
    return any(own.dtype.kind in "iu" and own.item(own.argmax()) > VOID for own in both)


class _Pending(NamedTuple):
    """A linked list, so that a longer one leaves the shorter as it was."""

    part: Batch | list[Any]  # rows, or their summaries
    earlier: "_Pending | None"


class Stream(NamedTuple):
    """Each method returns a new stream. So a step that fails, or is interrupted, changes nothing.

    Batches are buffered until they outgrow the summaries, so the cost of adding is amortised.
    """

    selection: Selection
    layout: Layout
    seen: list[Any]  # the first few labels beside one column of scores
    total: list[Any] | None = None  # a summary for each of the selection's aggregators
    weight: float = 0.0  # at least that of any summary, with what is pending
    pending: _Pending | None = None
    buffered: int = 0  # the values that are pending
    capacity: int = 0  # how many may be
    queries: Array | None = NO_QUERIES  # a sample of the ids so far; None once one came back
    many_classes: bool = False  # a label has been above 255

    def with_batch(
        self, batch: Batch, seen: list[Any], summaries: list[Any] | None = None
    ) -> "Stream":
        """Add a batch that the selection has prepared, or summarised. No user's array is kept."""
        selection = self.selection
        layout = self.layout.joined(Layout.of(batch), "predicted" in selection.statistics)
        width = max(layout.width, 1) if layout.form == "labels" or batch.has("order") else 1
        weight = len(batch) if batch.weights is None else float(batch.weights.sum())
        weight = self.weight + weight * width
        many_classes = self.many_classes or _has_many_classes(batch)
        if summaries or not self._can_defer(batch):
            stream = self._replace(
                layout=layout, seen=seen, weight=weight, many_classes=many_classes
            )
            return stream._with_summaries(summaries or selection.summarise(batch))
        buffered = self.buffered + len(batch) * width + _BATCH_OVERHEAD
        capacity = self.capacity
        if buffered >= capacity:
            capacity = max(aggregator.buffer_size(batch) for aggregator in selection.aggregators)
        deferred = buffered < capacity and weight < _SAFE_WEIGHT
        copy = deferred and batch.convention.copies
        pending = _Pending(batch.only(selection.statistics, copy), self.pending)
        stream = Stream(
            selection,
            layout,
            seen,
            self.total,
            weight,
            pending,
            buffered,
            capacity,
            self.queries,
            many_classes,
        )
        return stream if deferred else stream.flushed()

    def with_stream(self, other: "Stream", seen: list[Any]) -> "Stream":
        """Add a stream. If all its rows are still buffered, they join ours as they are."""
        layout = self.layout.joined(other.layout, "predicted" in self.selection.statistics)
        parts = other._parts() if other.total is None else []
        defers = parts and all(isinstance(part, Batch) and self._can_defer(part) for part in parts)
        # A total keeps the options of its first summaries, which must be ours.
        ours = self.flushed() if self.total is None and not defers else self
        stream = ours._replace(layout=layout, seen=seen, weight=ours.weight + other.weight)
        if defers:
            return stream._with_pending(parts, other.buffered, max(self.capacity, other.capacity))
        return stream._with_summaries(other.flushed().total or [])

    def flushed(self) -> "Stream":
        """Add everything that is pending to the total."""
        if self.pending is None:
            return self
        part, earlier = self.pending
        if earlier is None and isinstance(part, Batch):
            added = self.selection.summarise(part)
        else:
            added = self.selection.add_all(self._pending_summaries())
        return self.with_total(
            added if self.total is None else self.selection.add(self.total, added)
        )

    def with_total(self, summaries: list[Any]) -> "Stream":
        """Return a stream of these summaries, with nothing pending."""
        weight, size = 0.0, 0
        for place, aggregator in enumerate(self.selection.aggregators):
            weight = max(weight, aggregator.weight(summaries[place]))
            size += aggregator.size(summaries[place])
        capacity = max(size, sizes.CACHE_ROWS)
        return Stream(*self[:3], summaries, weight, None, 0, capacity, *self[-2:])

    def _with_summaries(self, summaries: list[Any]) -> "Stream":
        if self.total is not None:
            for aggregator, *both in zip(
                self.selection.aggregators, self.total, summaries, strict=True
            ):
                aggregator.require_addable(*both)
        size = self._size(summaries) + _BATCH_OVERHEAD * len(summaries)
        # The first summaries become the total, since later ones are checked against that.
        return self._with_pending([summaries], size, 0 if self.total is None else self.capacity)

    def _with_pending(self, parts: list[Batch | list[Any]], size: int, capacity: int) -> "Stream":
        pending, buffered = self.pending, self.buffered + size
        for part in parts:
            pending = _Pending(part, pending)
        stream = self._replace(pending=pending, buffered=buffered, capacity=capacity)
        return stream if buffered < capacity and self.weight < _SAFE_WEIGHT else stream.flushed()

    def _can_defer(self, batch: Batch) -> bool:
        total = self.total
        for place, aggregator in enumerate(self.selection.aggregators):
            if not aggregator.can_defer(batch, None if total is None else total[place]):
                return False
        return True

    def _pending_summaries(self) -> list[list[Any]]:
        """Summarise the batches of equal dtypes together."""
        alike: dict[Any, list[Batch]] = defaultdict(list)
        parts = []
        for part in self._parts():
            if isinstance(part, Batch):
                alike[part.dtypes()].append(part)
            else:
                parts.append(part)
        return parts + [self.selection.summarise(Batch.concat(own)) for own in alike.values()]

    def _size(self, summaries: list[Any]) -> int:
        pairs = zip(self.selection.aggregators, summaries, strict=True)
        return sum(aggregator.size(summary) for aggregator, summary in pairs)

    def _parts(self) -> list[Batch | list[Any]]:
        parts, link = [], self.pending
        while link is not None:
            parts.append(link.part)
            link = link.earlier
        return parts[::-1]
