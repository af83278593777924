"""Batches that lie on an accelerator. Nothing here waits for the device, except `Queue.fetch`."""

import math
import sys
from collections import defaultdict, deque
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

import numpy as np

from tpfp._counts.samples import ClassSample, Sample, read_samples
from tpfp._inputs.batches import read_shaped
from tpfp._inputs.foreign import is_tensor
from tpfp._inputs.labels import listed
from tpfp._inputs.models import by_row
from tpfp._inputs.reading import Reading
from tpfp._inputs.shapes import Form, Shape, flat_rows
from tpfp._streaming import reduction
from tpfp._streaming.layout import are_numbers

FETCH_BYTES = 64 << 20
_TENSOR_BYTES = 512  # the least that CUDA's allocator hands out
_ARGUMENTS = "y_true", "y_score", "sample_weight", "query"


def is_remote(given: Any) -> bool:
    return is_tensor(given) and not given.is_cpu


class Deferred(NamedTuple):
    """A copy of an update's arguments, classes last. Class scores may give way to a digest."""

    number: int
    form: Form
    shape: Shape  # that the rows had
    width: int
    columns: dict[str, Any]

    @classmethod
    def of(
        cls, number: int, given: tuple[Any, ...], reading: Reading, facts: Collection[str]
    ) -> "Deferred | None":
        """Return None if the batch is better read at once: it is empty, misshapen or has names."""
        if not all(a is None or is_tensor(a) or isinstance(a, np.ndarray | list) for a in given):
            return None
        columns: dict[str, Any] = {
            name: a.detach() if is_tensor(a) else read_shaped(name, a)
            for name, a in zip(_ARGUMENTS, given, strict=True)
            if a is not None or name == "y_true"
        }
        true, scores = columns["y_true"], columns.pop("y_score")
        form, shape, axis = flat_rows(tuple(true.shape), tuple(scores.shape), reading)
        if not scores.numel() or (axis is None and scores.numel() != math.prod(shape)):
            return None
        width = 0 if axis is None else scores.shape[axis]
        if axis is not None:
            scores = scores.movedim(axis, -1)
        if form == "labels":
            move: Any = sys.modules["torch"].movedim if is_tensor(true) else np.moveaxis
            columns["y_true"] = move(true, axis, -1)
        columns = {name: _copy(column) for name, column in columns.items()}
        numbered = reading.labels is None or are_numbers(reading.labels)
        if form == "classes" and numbered and reduction.serves(true, scores, facts):
            columns |= reduction.digest(columns["y_true"], scores, facts, reading.logits)
        else:
            columns["y_score"] = _copy(scores)
        return cls(number, form, shape, width, columns)

    @property
    def rows(self) -> int:
        return math.prod(self.shape)

    def sample(self, reading: Reading, rows: int | None = None) -> Sample:
        """Check a fetched batch, or its first `rows`, as any other batch is checked."""
        columns = {name: self._by_row(name)[:rows] for name in self.columns}
        true, scores, weights, query = (columns.pop(name, None) for name in _ARGUMENTS)
        if columns:  # the digest; the reader then needs only the shape of the scores
            scores = np.broadcast_to(np.int8(0), (len(true), self.width))
            if reading.nan_policy == "omit":
                true = np.ma.masked_where(np.isnan(columns["best"]), true)
        reading = reading._replace(class_axis=None)
        (sample,), _ = read_samples(true, {"y_score": scores}, {}, weights, query, reading)
        if isinstance(sample, ClassSample):
            assert sample.classes is not None
            # A digest took the labels for indices, even if the stream has since named its classes.
            if (columns or reading.labels is None) and not are_numbers(sample.classes):
                raise ValueError(
                    f"y_true holds {listed(sample.classes.tolist())}. Number the classes from 0, "
                    "or pass labels. For rows that should not count, pass ignore_index."
                )
            if columns:
                reduction.adopt(sample, columns)
        return sample

    def _by_row(self, name: str) -> Any:
        values = self.columns[name]
        if name in ("sample_weight", "query"):
            return by_row(name, values, self.shape)
        has_columns = name == "y_score" or (name == "y_true" and self.form == "labels")
        return values.reshape(-1, self.width) if has_columns and self.width else values.ravel()


class Queue:
    """Copies of batches, which stay on their devices until they are fetched together."""

    def __init__(self) -> None:
        self._waiting: list[Deferred] = []
        self._fetched: deque[Deferred] = deque()
        self._bytes = 0

    def add(self, batch: Deferred) -> bool:
        """Return whether it is time to fetch."""
        self._waiting.append(batch)
        self._bytes += sum(column.nbytes + _TENSOR_BYTES for column in batch.columns.values())
        return self._bytes >= FETCH_BYTES

    def fetch(self) -> Iterator[Deferred]:
        """Yield the batches with arrays for tensors. Those not taken come at the next call."""
        _bring_to_host(self._waiting)
        self._fetched.extend(self._waiting)
        self._waiting, self._bytes = [], 0
        while self._fetched:
            yield self._fetched.popleft()


def _copy(column: Any) -> Any:
    if is_tensor(column):
        return column.clone(memory_format=sys.modules["torch"].contiguous_format)
    return column.copy()


def _bring_to_host(batches: list[Deferred]) -> None:
    """Put arrays in the place of tensors, by one transfer for each device and dtype."""
    alike = defaultdict(list)
    for batch in batches:
        for name, column in batch.columns.items():
            if is_tensor(column):
                alike[column.device, column.dtype].append((batch.columns, name, column))
    for places in alike.values():
        joined = sys.modules["torch"].cat([column.view(-1) for *_, column in places])
        values, start = read_shaped("A batch", joined), 0
        for columns, name, column in places:
            columns[name] = values[start : start + column.numel()].reshape(column.shape)
            start += column.numel()
