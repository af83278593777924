"""Hold a dataset's rows if they are few, and otherwise read them as often as is needed."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from itertools import chain
from operator import attrgetter, itemgetter
from typing import Any

import numpy as np

from tpfp._cli.io.dataset import Dataset, Predictions
from tpfp._cli.io.files import STANDARD_INPUT
from tpfp._cli.messages import InputError
from tpfp._inputs.exact import concatenate
from tpfp._runtime import threads

_BATCHES = 8  # in as many rows as may be held
_FEW_CLASSES = 128
_STREAMS = "/dev/stdin", "/dev/fd/"  # on macOS they go on where the last reader stopped


class Passes:
    """Each iteration is a pass over the rows. With at most `most` rows, the dataset holds them.

    Joins, class scores, queries, clusters and bands need `Dataset.load` instead.
    """

    def __init__(self, dataset: Dataset, most: int) -> None:
        self._dataset = dataset
        self._stamps = [*map(_stamp, dataset.paths)]
        self._batch_rows = most // _BATCHES + 1
        batches = _gathered(self._pages(), most, self._batch_rows)
        held: list[Predictions] = []
        rows = 0
        for batch in batches:
            held.append(batch)
            if max(rows := rows + len(batch.labels), dataset.rows) > most:
                break
        else:
            dataset.hold(_joined(held))
        self._first: Iterator[Predictions] | None = chain(self._released(held), batches)

    @property
    def can_repeat(self) -> bool:
        return None not in self._stamps

    def __iter__(self) -> Iterator[Predictions]:
        dataset = self._dataset
        if dataset.is_held:
            yield dataset.whole
            return
        first, self._first = self._first, None
        if first is None:
            assert self.can_repeat
            self._require_unchanged()
        yield from first or _gathered(self._pages(), self._batch_rows, self._batch_rows)
        if first is None:
            self._require_unchanged()
        dataset.finish()

    def hold_all(self) -> None:
        if not self._dataset.is_held:
            self._dataset.hold(_joined([*self]))

    def _pages(self) -> Iterator[Predictions]:
        """Beside scores, the codes of a few classes are kept in a byte."""
        dataset = self._dataset
        for page in dataset.pages():
            few = len(dataset.classes.names) < _FEW_CLASSES
            if few and not (page.preds or dataset.request.is_continuous):
                page = page._replace(labels=page.labels.astype(np.int8))
            yield page

    def _released(self, held: list[Predictions]) -> Iterator[Predictions]:
        while held:
            rows = held.pop(0)
            for at in threads.blocks(len(rows.labels), self._batch_rows):
                yield _each_column(itemgetter(at), rows)

    def _require_unchanged(self) -> None:
        for path, stamp in zip(self._dataset.paths, self._stamps, strict=True):
            if _stamp(path) != stamp:
                raise InputError(
                    f"{path} changed between two readings, and an exact result needs both. Wait "
                    "until it is written, or measure a copy."
                )


def _stamp(path: str) -> tuple[int, ...] | None:
    """Return what writing to a file changes; None if it cannot be read again."""
    if path != STANDARD_INPUT and not path.startswith(_STREAMS) and os.path.isfile(path):
        with suppress(OSError):
            status = os.stat(path)
            return status.st_ino, status.st_size, status.st_mtime_ns
    return None


def _gathered(pages: Iterable[Predictions], first: int, later: int) -> Iterator[Predictions]:
    """Copy pages of like dtypes into batches of up to `first` rows, and then of `later` rows.

    A buffer takes memory only as it fills, whereas joining the pages would take twice as much.
    """
    buffer = None
    filled = 0
    with ThreadPoolExecutor(1) as copier:  # touching fresh memory takes as long as reading
        copied: Future[Any] = copier.submit(int)
        for page in pages:
            copied.result()
            rows = len(page.labels)
            if buffer is None:
                buffer = _allocated(page, max(first, rows))
            elif filled + rows > len(buffer.labels) or _dtypes(page) != _dtypes(buffer):
                yield _each_column(itemgetter(slice(filled)), buffer)
                buffer = _allocated(page, max(later, rows))
                filled = 0
            target = _each_column(itemgetter(slice(filled, filled := filled + rows)), buffer)
            copied = copier.submit(_each_column, np.copyto, target, page)
        copied.result()
    if buffer is not None:
        yield _each_column(itemgetter(slice(filled)), buffer)


def _allocated(like: Predictions, rows: int) -> Predictions:
    """The library would copy group codes unless they are int64."""
    buffer = _each_column(lambda column: np.empty(rows, column.dtype), like)
    return buffer._replace(groups={name: np.empty(rows, np.int64) for name in like.groups})


def _joined(batches: Sequence[Predictions]) -> Predictions | None:
    if len(batches) < 2:
        return batches[0] if batches else None
    return _each_column(lambda *columns: concatenate(columns), *batches)


def _each_column(function: Callable[..., Any], *batches: Predictions) -> Predictions:
    def apply(*fields: Any) -> Any:
        if isinstance(fields[0], dict):
            return {name: function(*(own[name] for own in fields)) for name in fields[0]}
        return None if fields[0] is None else function(*fields)

    return Predictions(*map(apply, *batches))


def _dtypes(batch: Predictions) -> Predictions:
    return _each_column(attrgetter("dtype"), batch._replace(groups={}))
