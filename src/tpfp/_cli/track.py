"""`tpfp track`: the library's history of files, measured a few periods at a time."""

from collections.abc import Iterator
from contextlib import ExitStack
from tempfile import TemporaryFile
from typing import Any

import numpy as np

import tpfp
from tpfp._cli import measuring
from tpfp._cli.describe.track import describe_track
from tpfp._cli.io import spill
from tpfp._cli.io.dataset import Dataset, Predictions
from tpfp._cli.io.periods import Periods
from tpfp._cli.messages import InputError, library_messages, listed
from tpfp._cli.options import Request
from tpfp._cli.render import CommandResult, Json
from tpfp._inference.design import cross
from tpfp._inference.tracking.periods import in_order
from tpfp._inference.tracking.series import Cells
from tpfp._inference.tracking.tracker import Tracker
from tpfp._inputs.grouping import Grouping
from tpfp._results.history import LossRow, alerts_of, losses_of, period_names
from tpfp._runtime.arrays import Array


def run_track(request: Request, margin: Any) -> CommandResult:
    dataset = Dataset(request)
    with ExitStack() as stack:
        if request.truth or request.class_scores or request.query or request.cluster:
            whole = _of_one_model(dataset, dataset.load())
            keys = _keys(dataset, np.bincount(whole.groups[request.by[0]]))
            parts = iter([(whole, len(whole.labels))])
        else:
            keys, parts = _in_parts(dataset, spill.Spill(stack.enter_context(TemporaryFile())))
        history = _history(dataset, keys, parts, margin)
    return describe_track(history, _fields(dataset, history, margin), dataset.describe())


def _of_one_model(dataset: Dataset, rows: Predictions) -> Predictions:
    if len(models := dataset.request.models) > 1:
        raise InputError(
            f"track follows one model, but any of {listed(models)} may be it. Name one with "
            "--score, --pred or --class-scores."
        )
    return rows


def _keys(dataset: Dataset, counts: Array) -> dict[str, Grouping]:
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


def _in_parts(
    dataset: Dataset, store: spill.Spill
) -> tuple[dict[str, Grouping], Iterator[tuple[Predictions, int]]]:
    """Read the files once. Each part has some whole periods, and says how many rows those are.

    After them come rows with each class and the extreme scores, so that all parts are read alike.
    """
    examples: list[spill.Columns] = []
    for rows in dataset.batches():
        columns = _columns(_of_one_model(dataset, rows))
        store.add(columns)
        telling = _telling(dataset, rows)
        last = _rows(rows, spill.joined([*examples, [column[telling] for column in columns]]))
        examples = [[column[_telling(dataset, last)] for column in _columns(last)]]
    counts = store.finish()
    keys = _keys(dataset, counts)
    places = keys[dataset.request.by[0]].codes

    def parts() -> Iterator[tuple[Predictions, int]]:
        used = np.flatnonzero(counts)
        sizes = np.bincount(places[used], counts[used])
        part_of = ((sizes.cumsum() - sizes) // (spill.HELD_ROWS // 2))[places[used]]
        for part in np.unique(part_of):
            codes = used[part_of == part]
            yield _rows(last, spill.joined([store.take(codes), *examples])), counts[codes].sum()

    return keys, parts()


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


def _history(
    dataset: Dataset,
    keys: dict[str, Grouping],
    parts: Iterator[tuple[Predictions, int]],
    margin: Any,
) -> tpfp.History:
    request = dataset.request
    (model,) = request.models
    measuring.metrics_by_model(dataset)
    tracker = Tracker(request.metrics or None, margin, measuring.LEVEL, {"query": request.query})
    seen = []
    with library_messages("the history", {"y_score": dataset.place(model)}):
        for rows, size in parts:
            data, _ = tracker.read(*_arguments(dataset, rows))
            periods, *each = (
                Grouping(labels, places.take(rows.groups[name][:size]))
                for name, (labels, places) in keys.items()
            )
            cells = Cells(periods, dict(zip(request.by[1:], each, strict=True)))
            tracker.measure(data, cells)
            seen.append(cells.collapsed())
        return tracker.judge(Cells.joined(seen), dataset.dropped_rows)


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
