"""`tpfp track`: the library's history of files, which need not fit in memory."""

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from tempfile import TemporaryFile
from typing import Any, TypeAlias

import numpy as np

import tpfp
from tpfp._cli import measuring
from tpfp._cli.describe.track import describe_track
from tpfp._cli.io import spill
from tpfp._cli.io.dataset import Dataset, Predictions
from tpfp._cli.io.passes import Passes
from tpfp._cli.io.periods import Periods
from tpfp._cli.messages import InputError, library_messages, listed
from tpfp._cli.options import Request
from tpfp._cli.render import CommandResult, Json
from tpfp._inference.data import PairedData
from tpfp._inference.design import cross
from tpfp._inference.tracking.periods import in_order
from tpfp._inference.tracking.series import Cells
from tpfp._inference.tracking.streamed import measure_in_passes
from tpfp._inference.tracking.tracker import Tracker
from tpfp._inputs.grouping import Grouping
from tpfp._results.history import LossRow, alerts_of, losses_of, period_names
from tpfp._runtime.arrays import Array

_Keys: TypeAlias = dict[str, Grouping]
_NEED_ROWS = "truth", "class_scores", "query", "cluster", "bands"


def run_track(request: Request, margin: Any) -> CommandResult:
    dataset = Dataset(request)
    if request.named(*_NEED_ROWS):
        dataset.load()
    else:
        passes = Passes(dataset, spill.HELD_ROWS)
    if dataset.is_held:
        whole = _of_one_model(dataset, dataset.whole)
        keys = _keys(dataset, np.bincount(whole.groups[request.by[0]]))
        history = _of_periods(dataset, keys, [(whole, len(whole.labels))], margin)
    else:
        with TemporaryFile() as file:
            history = _of_many_rows(dataset, passes, spill.Spill(file), margin)
    return describe_track(history, _fields(dataset, history, margin), dataset.describe())


def _of_one_model(dataset: Dataset, rows: Predictions) -> Predictions:
    if len(models := dataset.request.models) > 1:
        raise InputError(
            f"track follows one model, but any of {listed(models)} may be it. Name one with "
            "--score, --pred or --class-scores."
        )
    return rows


def _keys(dataset: Dataset, counts: Array) -> _Keys:
    """Return the periods and then each key's slices, with the place of each code among them."""
    period, *columns = dataset.request.by
    periods = dataset.groups[period]
    assert isinstance(periods, Periods)
    used = np.flatnonzero(counts)
    advice = {"Round the times to days or weeks": "Pass --every day, week or month"}
    with library_messages(dataset.place(period), {"period": "it", **advice}):
        labels, places = in_order(periods.grouping(dataset.place(period), used), dataset.rows)
    keys = {period: Grouping(labels, np.full(len(counts), -1))}
    keys[period].codes[used] = places
    for column in columns:
        order = dataset.groups[column].in_order()
        names = np.array(dataset.groups[column].names, object)
        keys[column] = Grouping(names[order], np.argsort(order))
    return keys


def _of_many_rows(
    dataset: Dataset, passes: Passes, store: spill.Spill, margin: Any
) -> tpfp.History:
    """Hold a summary for each period and slice, or else sort the rows by period on disk."""
    # With weights, summaries give other intervals than rows do, which could move an earlier alert.
    may_summarise = passes.can_repeat and dataset.request.weight is None
    counts, examples = _first_pass(dataset, passes, None if may_summarise else store)
    keys = _keys(dataset, counts)
    if may_summarise:
        if (history := _of_summaries(dataset, keys, passes, examples, margin)) is not None:
            return history
        for rows in passes:
            store.add(_columns(rows))
    store.flush()
    used = np.flatnonzero(counts)
    places = keys[dataset.request.by[0]].codes[used]
    sizes = np.bincount(places, counts[used])
    part_of = ((sizes.cumsum() - sizes) // (spill.HELD_ROWS // 2))[places]
    taken = (store.take(used[part_of == part]) for part in np.unique(part_of))
    parts = (_with_examples(columns, examples) for columns in taken)
    return _of_periods(dataset, keys, parts, margin)


def _first_pass(
    dataset: Dataset, passes: Passes, store: spill.Spill | None
) -> tuple[Array, Predictions]:
    """Return how many rows each code of a period has, and examples of each class and extreme score.

    Beside those examples, any part of the rows is read as all of them would be.
    """
    counts = np.zeros(0, np.int64)
    earlier: list[spill.Columns] = []
    for rows in passes:
        columns = _columns(_of_one_model(dataset, rows))
        if store is not None:
            store.add(columns)
        own = np.bincount(columns[0], minlength=len(counts))
        own[: len(counts)] += counts
        counts = own
        telling = _telling(dataset, rows)
        both = _rows(rows, spill.joined([*earlier, [column[telling] for column in columns]]))
        earlier = [[column[_telling(dataset, both)] for column in _columns(both)]]
    return counts, _rows(rows, earlier[0])


def _with_examples(columns: spill.Columns, examples: Predictions) -> tuple[Predictions, int]:
    """Return the rows and then the examples, and how many are no examples."""
    return _rows(examples, spill.joined([columns, _columns(examples)])), len(columns[0])


def _columns(rows: Predictions) -> spill.Columns:
    models = [*rows.scores.values(), *rows.preds.values()]
    given = [*rows.groups.values(), *models, rows.labels, rows.weights, rows.unlabelled]
    return [column for column in given if column is not None]


def _rows(like: Predictions, columns: spill.Columns) -> Predictions:
    """Undo `_columns`."""
    each = iter(columns)
    groups, scores, preds = (
        {name: next(each) for name in own} for own in (like.groups, like.scores, like.preds)
    )
    labels, weights, unlabelled = (
        None if own is None else next(each) for own in (like.labels, like.weights, like.unlabelled)
    )
    assert labels is not None
    return Predictions(labels, scores, preds, {}, groups, weights, None, None, unlabelled)


def _telling(dataset: Dataset, rows: Predictions) -> Array:
    found = [[own.argmin(), own.argmax()] for own in rows.scores.values()]
    classes = [] if dataset.request.is_continuous else [rows.labels, *rows.preds.values()]
    return np.concatenate([*found, *(cross([own])[1] for own in classes)])


def _of_periods(
    dataset: Dataset, keys: _Keys, parts: Iterable[tuple[Predictions, int]], margin: Any
) -> tpfp.History:
    """Each part has some whole periods, and says how many rows those are. Examples may follow."""
    tracker = _tracker(dataset, margin)
    with _messages(dataset):
        for rows, size in parts:
            tracker.measure(*_read(dataset, tracker, keys, rows, size))
        return tracker.judge(dataset.dropped_rows)


def _of_summaries(
    dataset: Dataset, keys: _Keys, passes: Passes, examples: Predictions, margin: Any
) -> tpfp.History | None:
    tracker = _tracker(dataset, margin)

    def batches() -> Iterator[tuple[PairedData, Cells]]:
        for rows in passes:
            yield _read(dataset, tracker, keys, *_with_examples(_columns(rows), examples))

    with _messages(dataset):
        first = _read(dataset, tracker, keys, examples, 0)
        if measure_in_passes(tracker, first, batches, _arguments(dataset, examples)[-1]):
            return tracker.judge(dataset.dropped_rows)
    return None


def _tracker(dataset: Dataset, margin: Any) -> Tracker:
    request = dataset.request
    measuring.metrics_by_model(dataset)
    return Tracker(request.metrics or None, margin, measuring.LEVEL, {"query": request.query})


def _messages(dataset: Dataset) -> AbstractContextManager[None]:
    return library_messages("the history", {"y_score": dataset.place(dataset.request.models[0])})


def _read(
    dataset: Dataset, tracker: Tracker, keys: _Keys, rows: Predictions, size: int
) -> tuple[PairedData, Cells]:
    """Return the rows, and the cells of the first `size` of them."""
    periods, *each = (
        Grouping(labels, places.take(rows.groups[name][:size]))
        for name, (labels, places) in keys.items()
    )
    cells = Cells(periods, dict(zip(dataset.request.by[1:], each, strict=True)))
    return tracker.read(*_arguments(dataset, rows))[0], cells


def _arguments(dataset: Dataset, rows: Predictions) -> tuple[Any, Array, Json, Any]:
    request = dataset.request
    if request.needs_label and not (request.is_continuous or dataset.classes.names):
        raise InputError(
            f"{dataset.place(request.label)}: every label is missing. Without labels, pass "
            "--metric positive_rate."
        )
    true, (output,), options = measuring.arguments(dataset, request.models, request.metrics, rows)
    if true is not None and rows.unlabelled is not None and rows.unlabelled.any():
        true = np.ma.masked_array(true, rows.unlabelled)
    return true, output, {}, options


def _fields(dataset: Dataset, history: tpfp.History, margin: Any) -> Json:
    periods = (
        history.periods.tolist() if history.periods.dtype.kind in "if" else period_names(history)
    )
    slices = [key and {key: name} for key, name in zip(history.key, history.label, strict=True)]

    def described(loss: LossRow) -> Json:
        return {
            "metric": history.metric.item(loss.series),
            "slice": slices[loss.series],
            "since": periods[loss.since],
            "noticed": periods[loss.noticed],
            "before": loss.before,
            "after": loss.after,
            "repaired": periods[loss.until] if loss.until else None,
        }

    alerts: list[Json] = [{**described(one), "also": []} for one in alerts_of(history)]
    for loss in losses_of(history):
        alerts[loss.alert]["also"].append(described(loss))
    columns = ("value", "low", "high", "rows", "labelled", "waiting")
    return dataset.summary() | {
        "model": dataset.request.models[0],
        "period": dataset.request.period,
        "every": dataset.request.every,
        "margin": margin,
        "passed": history.passed,
        "summary": history.summary,
        "alerts": [alert | {"also": alert["also"][1:]} for alert in alerts],
        "periods": periods,
        "series": [
            {
                "metric": metric,
                "slice": slices[at],
                "tested": history.tested.item(at),
                **{name: getattr(history, name)[at].tolist() for name in columns},
            }
            for at, metric in enumerate(history.metric.tolist())
        ],
    }
