"""What `MetricSet` and the accumulators all do: update, merge, reset, save and load."""

from __future__ import annotations

import threading
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, ClassVar, NamedTuple, Self, TypeAlias

import numpy as np

from tpfp._inputs.batch import Batch, Convention, Headings
from tpfp._inputs.containers import unwrapped
from tpfp._inputs.exact import read_scalar
from tpfp._inputs.labels import join_labels, named_or_evident, read_label_list
from tpfp._inputs.options import DEFAULTS, Options, read_count, read_options
from tpfp._inputs.reader import MEASURE, NoRowsError, read
from tpfp._runtime import sizes
from tpfp._streaming import saved
from tpfp._streaming.staging import StagingBuffer
from tpfp._streaming.stream import Layout, Stream
from tpfp._summaries.stored import refusing_damage, require, stored_fields, stored_labels
from tpfp._table import Selection, select
from tpfp._table.selection import Classes

# These only say how batches are read, so accumulators that differ in them still merge.
_READING = ("ignore_index", "class_axis", "nan_policy")
# Options that earlier releases did not save.
_ADDED_LATER = ("exclude_classes", "whole_queries", "keep")


_Reader: TypeAlias = Callable[[Options, Convention], Batch]


class _State(NamedTuple):
    stream: Stream | None = None  # until there are rows
    staging: StagingBuffer | None = None  # rows that the stream does not have yet


class Accumulating:
    """Rows change only under `_lock`, by one assignment to `_state` or to its staging buffer."""

    _KIND: ClassVar[str]
    _RESULT: ClassVar[type]
    _CONVENTION: ClassVar[Convention] = MEASURE

    def __init__(self, **settings: Any) -> None:
        shared = {name: given for name, given in settings.items() if name in DEFAULTS}
        self._options = read_options(shared)
        self._settings = {name: self._read_setting(name, given) for name, given in settings.items()}
        if self._options["labels"] is not None:  # the caller may change their own array
            self._options = self._options | {"labels": read_label_list(self._settings["labels"])}
        self._lock = threading.RLock()
        self._clear()

    def _read_setting(self, name: str, given: Any) -> Any:
        """Return an option as a plain value, as it is saved and printed."""
        if given is None:
            return None
        if name == "max_thresholds":
            return read_count(name, given, least=2)
        if name == "metrics":
            return select(given).names
        value = self._options.get(name)
        return [*map(read_scalar, value.tolist())] if isinstance(value, np.ndarray) else value

    def _select(self, by_query: bool) -> Selection:
        raise NotImplementedError

    def _selection_for(self, layout: Layout) -> Selection:
        """By query, each class's metric has a summary of its own, so the classes must be known."""
        selection = self._select(layout.by_query)
        if not (layout.by_query and selection.names_classes):
            return selection
        if layout.form == "column" and self._options["labels"] is None:
            if any(metric.average == "per_class" for metric in selection.metrics):
                raise ValueError(
                    "By query, a stream needs all its classes from the start. Pass labels."
                )
            return selection
        return selection.expanded(self._classes(layout, []))

    def _classes(self, layout: Layout, present: list[Any]) -> Classes:
        if layout.form == "column":
            return Classes.beside_one_column(present, layout.holds_labels, self._options)
        return Classes(layout.classes.tolist(), layout.form, False, self._options)

    def _encode(self, stream: Stream | None) -> dict[str, Any]:
        """Return the saved form of a flushed stream."""
        raise NotImplementedError

    def _decode(self, content: dict[str, Any]) -> Stream | None:
        """Undo `_encode`, or raise if no accumulator could have saved this."""
        raise NotImplementedError

    def _clear(self) -> None:
        self._state = _State()
        self._updates = 0  # for messages about a batch that is checked later

    def _stage(self, y_true: Any, y_score: Any, sample_weight: Any) -> bool:
        """Get a staging buffer ready for a small, plain batch and take it, or return False."""
        stream, staging = self._state
        given = unwrapped(y_true), unwrapped(y_score), unwrapped(sample_weight)
        arrays = given[: 2 if sample_weight is None else 3]
        if stream is None or {*map(type, arrays)} != {np.ndarray}:
            return False
        if staging is None or staging.dtypes != tuple([values.dtype for values in arrays]):
            if (fresh := StagingBuffer.of(stream, self._options, self._CONVENTION, arrays)) is None:
                return False
            stream, staging = self._with_staged(stream, staging), fresh
            self._state = _State(stream, staging)
        if not (rows := staging.expect(arrays)):
            return False
        if staging.size + rows > staging.capacity:
            stream, staging = self._with_staged(stream, staging), staging.emptied()
            self._state = _State(stream, staging)
        return staging.append(*given)

    def _update(self, y_true: Any, y_score: Any, sample_weight: Any, query: Any = None) -> None:
        with self._lock:
            self._updates += 1
            if query is None:
                staging = self._state.staging
                if staging is not None and staging.append(y_true, y_score, sample_weight):
                    return
                if self._stage(y_true, y_score, sample_weight):
                    return
            self._read(y_true, y_score, sample_weight, query)

    def _read(self, y_true: Any, y_score: Any, sample_weight: Any, query: Any) -> None:
        if not (is_empty(y_true) and is_empty(y_score)):  # which may be of any shape
            self._add(partial(read, y_true, y_score, sample_weight, query))

    def _add(self, read_batch: _Reader) -> None:
        stream, staging = self._state
        added = self._with_rows(stream, read_batch)
        if stream is not None and added is not None and added.many_classes > stream.many_classes:
            added, staging = self._with_staged(added, staging), None  # its range has grown
        self._state = _State(added, staging)

    def _with_rows(
        self, stream: Stream | None, read_batch: _Reader, **conventions: Any
    ) -> Stream | None:
        seen = [] if stream is None else stream.seen

        def positive_label(present: list[Any], pos_label: Any) -> Any:
            nonlocal seen
            seen = self._seen_with(seen, present)
            return named_or_evident(seen, pos_label)

        convention = self._CONVENTION._replace(
            positive_rule=positive_label,
            headings=None if stream is None else stream.layout.headings,
            many_classes=stream is not None and stream.many_classes,
            **conventions,
        )
        try:
            batch = read_batch(self._options_for(stream and stream.layout), convention)
        except NoRowsError:
            return stream
        if stream is None:
            stream = Stream(self._selection_for(layout := Layout.of(batch)), layout, [])
        plan, summaries = stream.selection.one_pass, None
        if len(batch) > sizes.BATCH_ROWS and not plan.others and plan.serves(batch):
            summaries = stream.selection.summarise(batch)
        else:
            stream.selection.prepare(batch)
        return self._with_batch(stream, batch, seen, summaries)

    def _with_batch(
        self, stream: Stream, batch: Batch, seen: list[Any], summaries: list[Any] | None
    ) -> Stream:
        return stream.with_batch(batch, seen, summaries)

    def _options_for(self, layout: Layout | None) -> Options:
        """Return options under which a batch that lacks some classes has the same columns."""
        if layout is None or layout.names is None or self._options["labels"] is not None:
            return self._options
        return self._options | {"labels": layout.names}

    def _seen_with(self, seen: list[Any], present: list[Any]) -> list[Any]:
        if seen and present == seen:
            return seen
        joined, pos_label = join_labels(seen, present), self._options["pos_label"]
        named_or_evident(joined, pos_label)
        crowded_out = pos_label not in joined and (pos_label in present or pos_label in seen)
        return [*joined, pos_label] if crowded_out else joined

    def _with_staged(
        self, stream: Stream, staging: StagingBuffer | None, copies: bool = True
    ) -> Stream:
        if staging is None or not staging.size:
            return stream
        true, scores, weights = staging.arrays()
        # With `sorts`, the reader does not look for NaN again.
        sorts = weights is None and staging.form == "column" and stream.selection.sorts

        def read_staged(options: Options, convention: Convention) -> Batch:
            return read(true, scores, weights, None, options | {"class_axis": None}, convention)

        return self._with_rows(stream, read_staged, sorts=sorts, copies=copies) or stream

    def _unstaged(self, copies: bool = True) -> Stream | None:
        """Return a stream of all rows so far. Without `copies`, it must be flushed at once."""
        with self._lock:
            stream, staging = self._state
            return stream and self._with_staged(stream, staging, copies)

    def _flushed(self) -> Stream | None:
        """Return the stream with all rows so far in its total."""
        with self._lock:
            if (stream := self._unstaged(copies=False)) is not None:
                stream, staging = stream.flushed(), self._state.staging
                self._state = _State(stream, staging and staging.emptied())
            return stream

    def _totals(self) -> tuple[Stream, list[Any]]:
        if (stream := self._flushed()) is None or stream.total is None:
            raise NoRowsError(
                "The accumulator is empty: call update with at least one row that counts."
            )
        return stream, stream.total

    def _empty_copy(self, **settings: Any) -> Self:
        empty = object.__new__(type(self))
        Accumulating.__init__(empty, **self._settings | settings)
        return empty

    def merge(self, other: Self) -> Self:
        """Add another accumulator's rows to this one, and return this one."""
        if getattr(other, "_KIND", None) != self._KIND:
            raise TypeError(f"other must be a tpfp.{self._KIND}, not a {type(other).__name__}.")
        for name, ours in self._settings.items():
            if _differ(name, ours, theirs := other._settings[name]):
                raise ValueError(
                    f"The accumulators differ in {name}: {ours!r} and {theirs!r}. "
                    "Make both with the same."
                )
        # A copy takes the total, so that a series of copies does not count the same rows again.
        added = other._flushed() if self._state.stream is None else other._unstaged()
        if added is not None:
            with self._lock:
                stream, staging = self._state
                self._state = _State(
                    added if stream is None else self._joined(stream, added), staging
                )
        return self

    def _joined(self, stream: Stream, other: Stream) -> Stream:
        return stream.with_stream(other, self._seen_with(stream.seen, other.seen))

    def reset(self) -> None:
        """Forget every row, and keep the options."""
        with self._lock:
            self._clear()

    def state_dict(self) -> dict[str, Any]:
        """Return the options and the counts as plain values, in a format that stays readable."""
        return saved.pack({"kind": self._KIND, **self._settings, **self._encode(self._flushed())})

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Replace the counts by saved ones. Options left at None take the saved values."""
        self._load(saved.unpack(state))

    def _load(self, content: dict[str, Any]) -> None:
        with refusing_damage("The state"):
            require(isinstance(kind := content["kind"], str), "it names no kind of accumulator")
        if kind != self._KIND:
            raise ValueError(f"The state is a {kind}'s, and this is a {self._KIND}.")
        with refusing_damage("The state"):
            content = dict.fromkeys(_ADDED_LATER) | content
            content |= self._empty_copy(**{n: content[n] for n in self._settings})._settings
        settings = dict(self._settings)
        for name, ours in self._settings.items():
            if ours is None:
                settings[name] = content[name]
            elif _differ(name, ours, content[name]):
                raise ValueError(
                    f"The state was saved with {name}={content[name]!r}, but this accumulator has "
                    f"{name}={ours!r}. Make it with the same, or leave the option out."
                )
        loaded = self._empty_copy(**settings)
        with refusing_damage("The state"):
            loaded._state = _State(loaded._decode(content))
        with self._lock:
            vars(self).update(vars(loaded), _lock=self._lock)

    def _stream_of(self, layout: Layout, seen: Any, summaries: list[Any]) -> Stream:
        """Return a stream of saved summaries, which come in the order of the aggregators."""
        require(type(seen) is list, "its labels and counts disagree")
        if seen:
            stored_labels(np.fromiter(seen, object))
        selection = self._selection_for(layout)
        convention = self._CONVENTION._replace(positive_rule=named_or_evident)
        expected = selection.summarise(layout.example(self._options_for(layout), convention))
        saved_summaries = stored_fields(summaries, len(expected))
        triples = zip(selection.aggregators, saved_summaries, expected, strict=True)
        total = [aggregator.decode(summary, like) for aggregator, summary, like in triples]
        return Stream(selection, layout, self._seen_with([], seen)).with_total(total)

    def __copy__(self) -> Self:
        return self._empty_copy().merge(self)

    def __getstate__(self) -> dict[str, Any]:
        return self.state_dict()

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._restore(saved.unpack(state))

    def _restore(self, content: dict[str, Any]) -> None:
        """Make a bare instance from saved content."""
        type(self).__init__(self)
        self._load(content)

    def __repr__(self) -> str:
        given = (f"{name}={value!r}" for name, value in self._settings.items() if value is not None)
        return f"{self._KIND}({', '.join(given)})"


def _differ(name: str, ours: Any, theirs: Any) -> bool:
    if name == "logits":  # None only adds a warning to False
        return bool(ours) != bool(theirs)
    if name == "whole_queries":  # and here to True
        return (ours is False) != (theirs is False)
    return name not in _READING and bool(ours != theirs)


def is_empty(given: Any) -> bool:
    return not given if isinstance(given, list | tuple) else 0 in getattr(given, "shape", ())


def stored_headings(headings: Any, width: int) -> Headings:
    named = type(headings) is list and [*map(type, headings)] == [str] * width
    require(headings is None or named, "its headings and counts disagree")
    return None if headings is None else list(headings)
