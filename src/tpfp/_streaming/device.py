"""Batches that lie on an accelerator. Nothing here waits for the device, except `Queue.fetch`."""

import math
import sys
from collections import defaultdict, deque
from collections.abc import Collection, Iterator
from math import inf
from typing import Any, NamedTuple

import numpy as np

from tpfp._inputs.batch import Batch, Convention, Form, Statistic, epsilon_of
from tpfp._inputs.class_scores import OF_PROBABILITIES, OF_RANKS, Columns, adopt
from tpfp._inputs.containers import is_tensor, read_shaped
from tpfp._inputs.exact import is_text
from tpfp._inputs.messages import listed
from tpfp._inputs.options import Options
from tpfp._inputs.reader import read
from tpfp._inputs.shapes import Shape, axes_of, by_row
from tpfp._kernels.rows import Softmax
from tpfp._runtime.arrays import Array
from tpfp._streaming.stream import are_numbers

BLOCK_CELLS = 1 << 25  # bounds the scratch memory, which is up to 16 bytes a cell
FETCH_BYTES = 64 << 20
_TENSOR_BYTES = 512  # the least that CUDA's allocator hands out
_HAVE_STREAMS = {"cuda", "xpu"}
_ARGUMENTS = "y_true", "y_score", "sample_weight", "query"


def is_remote(given: Any) -> bool:
    return is_tensor(given) and not given.is_cpu


class Deferred(NamedTuple):
    """A copy of an update's arguments, classes last. Class scores may be reduced first."""

    number: int
    form: Form
    shape: Shape  # that the rows had
    width: int
    columns: dict[str, Any]

    @classmethod
    def of(
        cls,
        number: int,
        given: tuple[Any, ...],
        options: Options,
        statistics: Collection[Statistic],
    ) -> "Deferred | None":
        """Return None if the batch is better read at once: it is empty, misshapen or has names."""
        needs_labels = {*statistics} != {"value"}
        if (given[0] is None and needs_labels) or not all(
            a is None or is_tensor(a) or isinstance(a, np.ndarray | list) for a in given
        ):
            return None
        columns: dict[str, Any] = {
            name: a.detach() if is_tensor(a) else read_shaped(name, a)
            for name, a in zip(_ARGUMENTS, given, strict=True)
            if a is not None
        }
        scores = columns.pop("y_score")
        if (true := columns.get("y_true")) is None:
            columns = {name: _copy(a) for name, a in (*columns.items(), ("y_score", scores))}
            has_rows = scores.ndim and scores.numel()
            return cls(number, "column", tuple(scores.shape), 0, columns) if has_rows else None
        form, shape, axis = axes_of(tuple(true.shape), "y_score", tuple(scores.shape), options)
        if not scores.numel() or (axis is None and scores.numel() != math.prod(shape)):
            return None
        width = 0 if axis is None else scores.shape[axis]
        if axis is not None:
            scores = scores.movedim(axis, -1)
        if form == "labels":
            move: Any = sys.modules["torch"].movedim if is_tensor(true) else np.moveaxis
            columns["y_true"] = move(true, axis, -1)
        columns = {name: _copy(column) for name, column in columns.items()}
        numbered = options["labels"] is None or _are_indexed(options["labels"])
        whole_rows = options["pos_label"] is None and "probability" not in statistics
        if form == "classes" and numbered and whole_rows and _can_reduce(true, scores, statistics):
            columns |= _reduce(columns["y_true"], scores, statistics, options["logits"])
        else:
            columns["y_score"] = _copy(scores)
        return cls(number, form, shape, width, columns)

    @property
    def rows(self) -> int:
        return math.prod(self.shape)

    def read(self, options: Options, convention: Convention, rows: int | None = None) -> Batch:
        """Check a fetched batch, or its first `rows`, as any other batch is checked."""
        columns = {name: self._by_row(name)[:rows] for name in self.columns}
        true, scores, weights, query = (columns.pop(name, None) for name in _ARGUMENTS)
        if columns:  # the scores were reduced, and the reader needs only their shape
            scores = np.broadcast_to(np.int8(0), (len(true), self.width))
            if options["nan_policy"] == "omit":
                true = np.ma.masked_where(np.isnan(columns["best"]), true)
        batch = read(true, scores, weights, query, options | {"class_axis": None}, convention)
        if batch.form == "classes" and batch.classes is not None:
            # The device took the labels for indices, even if the stream has since named classes.
            if (columns or options["labels"] is None) and not _are_indexed(batch.classes):
                raise ValueError(
                    f"y_true holds {listed(batch.classes.tolist())}. Number the classes from 0, "
                    "or pass labels. For rows that should not count, pass ignore_index."
                )
            if columns:
                _finish(batch, columns)
        return batch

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
        self._events: dict[Any, Any] = {}  # by stream: the end of the last update's work on it
        self._bytes = 0

    def add(self, batch: Deferred) -> bool:
        """Return whether it is time to fetch."""
        for device in {column.device for column in batch.columns.values() if is_tensor(column)}:
            if device.type in _HAVE_STREAMS:
                stream = getattr(sys.modules["torch"], device.type).current_stream(device)
                self._events[stream] = stream.record_event()
        self._waiting.append(batch)
        self._bytes += sum(column.nbytes + _TENSOR_BYTES for column in batch.columns.values())
        return self._bytes >= FETCH_BYTES

    def fetch(self) -> Iterator[Deferred]:
        """Yield the batches with arrays for tensors. One whose use fails comes again next time."""
        for event in self._events.values():  # a copy waits only for the current stream
            event.synchronize()
        self._events.clear()
        _bring_to_host(self._waiting)
        self._fetched.extend(self._waiting)
        self._waiting, self._bytes = [], 0
        while self._fetched:
            yield self._fetched[0]
            self.discard()

    def discard(self) -> None:
        """Drop the batch that was last yielded."""
        self._fetched.popleft()


def _are_indexed(classes: Array) -> bool:
    """Tell whether labels that are numbers are the indices of these classes."""
    return are_numbers(classes) or is_text(classes)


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


def _can_reduce(true: Any, scores: Any, statistics: Collection[Statistic]) -> bool:
    """Tell whether a few values a row serve the metrics. The areas need every score."""
    numbers = is_tensor(true) or (type(true) is np.ndarray and true.dtype == np.int64)
    return (
        numbers and scores.is_floating_point() and scores.itemsize > 1 and "order" not in statistics
    )


def _reduce(
    true: Any, scores: Any, statistics: Collection[Statistic], logits: bool | None
) -> dict[str, Any]:
    """Reduce class scores, whose classes come last, to a few values a row.

    The device works in float32 unless it was given float64, and the host finishes in float64. A
    label out of range gives nonsense here, and an error once it is fetched.
    """
    torch = sys.modules["torch"]
    true = true if is_tensor(true) else torch.from_numpy(true)
    # MPS may read the source after it is freed (pytorch 189690). CUDA stages it before returning.
    true = true.to(scores.device, torch.int64, non_blocking=scores.is_cuda)
    true = true.clamp(0, scores.shape[-1] - 1).view(*scores.shape[:-1], 1)
    parts = [_reduce_block(*block, statistics, logits) for block in _blocks(true, scores)]
    if len(parts) == 1:
        return {name: values.contiguous() for name, values in parts[0].items()}
    return {name: torch.cat([part[name].flatten() for part in parts]) for name in parts[0]}


def _blocks(true: Any, scores: Any) -> Iterator[tuple[Any, Any]]:
    """Cut the rows in their order, into views."""
    if scores.numel() <= BLOCK_CELLS or scores.ndim == 1:
        yield true, scores
    elif step := BLOCK_CELLS // scores[0].numel():
        yield from zip(true.split(step), scores.split(step), strict=True)
    else:
        for part in zip(true, scores, strict=True):
            yield from _blocks(*part)


def _reduce_block(
    true: Any, scores: Any, statistics: Collection[Statistic], logits: bool | None
) -> dict[str, Any]:
    torch = sys.modules["torch"]
    best, top = scores.max(-1, keepdim=True)  # the first of equals, and NaN if there is one
    found = {"best": best, "predicted": top} if "predicted" in statistics else {"best": best}
    shares = not OF_PROBABILITIES.isdisjoint(statistics)
    own = scores.gather(-1, true) if shares or {"rank", "position"} & {*statistics} else None
    if "position" in statistics:
        found["ahead"] = (scores > own).sum(-1, dtype=torch.int32)
        found["tied"] = (scores == own).sum(-1, keepdim=True, dtype=torch.int32) * (own != -inf)
    if "rank" in statistics:
        earlier = torch.arange(scores.shape[-1], device=scores.device) < true
        ahead = torch.where(earlier, scores >= own, scores > own)
        found["rank"] = ahead.sum(-1, dtype=torch.int32)
    if not shares:
        return found
    found["own"] = own
    # On MPS, `scatter_` is wrong unless its tensors are contiguous (pytorch 115152 and 175191).
    dtype = torch.promote_types(scores.dtype, torch.float32)
    work = scores.to(dtype, copy=True, memory_format=torch.contiguous_format)
    top = top.contiguous()
    if logits:  # as in `Softmax`; the difference of equal infinities is 0
        found["second"] = second = work.scatter_(-1, top, -inf).amax(-1, keepdim=True)
        found["sum"] = work.sub_(second).nan_to_num_(0).exp_().scatter_(-1, top, 0).sum(-1)
    else:
        found["least"], found["sum"] = work.amin(-1), work.sum(-1)
        work.scatter_(-1, true, 0)
    if "squared_error" in statistics:
        found["squares"] = work.square_().sum(-1)
    return found


def _finish(batch: Batch, reduced: dict[str, Array]) -> None:
    """Give a batch the statistics of its rows, from what the device reduced their scores to."""
    if batch.row_numbers is not None:
        reduced = {name: values[batch.row_numbers] for name, values in reduced.items()}
    found: Columns = {name: reduced[name].astype(np.int64) for name in OF_RANKS if name in reduced}
    if "ahead" in reduced:
        found["position"] = np.stack([reduced["ahead"], reduced["tied"]], axis=1, dtype=np.int64)
    ends = None
    if "own" in reduced:
        best, own, total = (reduced[name].astype(np.float64) for name in ("best", "own", "sum"))
        squares = reduced.get("squares")
        if batch.options["logits"]:
            softmax = Softmax(_gaps(best, own), _gaps(best, reduced["second"]), total, squares)
            found |= {"confidence": softmax.confidence(), "log_loss": softmax.losses()}
            errors = None if squares is None else softmax.squared_errors()
        else:
            clip = epsilon_of(reduced["own"].dtype)
            found |= {"confidence": reduced["best"], "log_loss": -np.log(own.clip(clip, 1 - clip))}
            errors = None if squares is None else np.square(1 - own) + squares
            ends = reduced["least"].min(), reduced["best"].max(), total[np.abs(total - 1).argmax()]
        if errors is not None:
            found["squared_error"] = errors / 2 if batch.class_scores.classes == 2 else errors
    adopt(batch, found, ends, np.isnan(reduced["best"]))
    del batch.class_scores  # they only stood for the shape


def _gaps(high: Array, low: Array) -> Array:
    gaps: Array = np.subtract(high, low, out=np.zeros(len(high)), where=high > low)
    return gaps
