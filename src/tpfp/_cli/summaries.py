"""Measure a report's models: from the rows if they are held, and otherwise pass by pass."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

import tpfp
from tpfp._cli import measuring
from tpfp._cli.io.dataset import Dataset, Predictions
from tpfp._cli.io.passes import Passes
from tpfp._cli.io.reader import return_freed_memory
from tpfp._cli.measuring import LEVEL, Arguments, ignoring_undefined
from tpfp._cli.messages import InputError, library_messages, quoted, warnings_about
from tpfp._cli.options import Request
from tpfp._inference.defaults import AREAS
from tpfp._inference.streamed import ExtremeWeightsError, StreamedEstimates
from tpfp._kernels.types import Rows
from tpfp._streaming.passes import MAX_PIVOTS
from tpfp._summaries.gaps import against_positives
from tpfp._summaries.pivots import TooManyPivotsError

# Up to so many predictions are held, which takes about 1 GB. Intervals need far more for each.
HELD_ROWS = 25_000_000
HELD_ROWS_FOR_INTERVALS = 4_000_000
_NEED_ROWS = "truth", "query", "cluster", "class_scores"
# Counting against the positives is twice as quick as the whole table, for so many rows so rare.
_MANY_ROWS = 1_000_000
_RARE_ONE_IN = 4
_DRAWN_THRESHOLDS = 1_000_000
_MATCHES = "accuracy", "error_rate"


def measured(request: Request, draws: bool) -> "FromRows":
    """Read the files, in the way that suits their size and the options."""
    dataset = Dataset(request)
    if request.named(*_NEED_ROWS) or request.is_graded or (draws and request.is_continuous):
        dataset.load()
        return FromRows(dataset, [dataset.whole], draws)
    most = HELD_ROWS_FOR_INTERVALS if request.named("weight", "metrics") else HELD_ROWS
    passes = Passes(dataset, most // max(len(request.models), 1))
    if passes.can_repeat and not dataset.is_held:
        with suppress(_NeedsRowsError):
            return FromPasses(dataset, passes, draws)
    if request.named("weight", "metrics", "by"):  # without them, counts are all that is needed
        passes.hold_all()
    return FromRows(dataset, passes, draws)


class FromRows:
    """Apart from `counts` and `matrices`, which take one pass, it needs the rows to be held."""

    counts: dict[str, tpfp.ThresholdCounts]  # exact for the curves and at the report's thresholds
    matrices: dict[str, tpfp.ConfusionMatrix]  # of the labels' codes
    for_calibration: dict[str, tpfp.ThresholdCounts]  # if it `draws`

    def __init__(self, dataset: Dataset, batches: Iterable[Predictions], draws: bool) -> None:
        self.dataset = dataset
        self.counts = {}
        self.matrices = {}
        if not dataset.has_no_curves:
            tally = _Tally(dataset, with_scores=not dataset.is_held)
            for rows in batches:
                tally.update(rows)
            self.counts, self.matrices = tally.result()
            if dataset.is_held:
                scores = dataset.request.scores
                self.counts = {model: _counts(dataset, model, draws) for model in scores}
        self.for_calibration = self.counts

    @cached_property
    def metrics(self) -> dict[str, list[str]]:
        """Those that were asked for and suit each model."""
        return measuring.metrics_by_model(self.dataset)

    def roc_auc(self, model: str) -> tpfp.Estimate:
        """For weighted or clustered rows of both classes."""
        true, (scores,), options = measuring.arguments(self.dataset, [model], ())
        with warnings_about(quoted(model)):
            return tpfp.interval(true, scores, **options, level=LEVEL)

    def estimates(self, model: str) -> dict[str, tpfp.Estimate]:
        dataset, metrics = self.dataset, self.metrics[model]
        request = dataset.request
        # Ranked lists and class scores have no ROC AUC above, so they get default metrics.
        takes_defaults = not request.metrics and (request.query or model in request.class_scores)
        if not (metrics or takes_defaults):
            return {}
        true, (output,), options = given = measuring.arguments(dataset, [model], metrics)
        with library_messages(dataset.place(model)):
            names = measuring.expanded(given, metrics or measuring.default_metrics(given))
        interval = partial(tpfp.interval, true, output, **options, level=LEVEL)
        return _each_estimate(dataset, model, names, lambda name: interval(metric=name))

    def basics_by_group(self, model: str, column: str) -> tpfp.Groups:
        """Return the areas of scores, or else the accuracy, by the groups' codes."""
        rows = self.dataset.whole
        true, (output,), options = _for_basics(self.dataset, model, rows)
        metrics = None if model in rows.scores else _MATCHES
        with ignoring_undefined():
            return tpfp.by_group(true, output, rows.groups[column], metrics=metrics, **options)

    def estimates_by_group(self, model: str, column: str, metrics: list[str]) -> tpfp.Groups:
        """Return them by the groups' names, which are slower than codes but may be warned of."""
        dataset = self.dataset
        true, (output,), options = measuring.arguments(dataset, [model], metrics)
        names = np.array(dataset.groups[column].names, object).take(dataset.whole.groups[column])
        with library_messages(_subject(dataset, model, column)):
            return tpfp.by_group(true, output, names, metrics=metrics, level=LEVEL, **options)


class _NeedsRowsError(Exception):
    """Summaries cannot serve these rows, or would be as large."""


class _Job(NamedTuple):
    model: str
    column: str | None  # of the groups
    basics: Sequence[str]
    arguments: Callable[[Predictions], Arguments]
    estimates: StreamedEstimates


class FromPasses(FromRows):
    """The same results from summaries. Each job is dropped as soon as it has given its own."""

    def __init__(self, dataset: Dataset, passes: Passes, draws: bool) -> None:
        self.dataset = dataset
        self.counts = {}
        self._areas: dict[str, tpfp.Estimate] = {}
        self._estimates: dict[str, dict[str, tpfp.Estimate]] = defaultdict(dict)
        self._basics: dict[tuple[str, str], tpfp.Groups] = {}
        self._grouped: dict[tuple[str, str], tpfp.Groups] = {}
        tally = _Tally(dataset, with_scores=draws, most=_DRAWN_THRESHOLDS)
        jobs = self._first_pass(passes, tally)
        self.for_calibration, self.matrices = tally.result()
        while jobs := self._finish(jobs):
            for rows in passes:
                self._update(jobs, rows)

    def roc_auc(self, model: str) -> tpfp.Estimate:
        return self._areas[model]

    def estimates(self, model: str) -> dict[str, tpfp.Estimate]:
        return self._estimates[model]

    def basics_by_group(self, model: str, column: str) -> tpfp.Groups:
        return self._basics[model, column]

    def estimates_by_group(self, model: str, column: str, metrics: list[str]) -> tpfp.Groups:
        return self._grouped[model, column]

    def _first_pass(self, passes: Passes, tally: "_Tally") -> list[_Job]:
        """A label that comes late may change how all are read. The jobs then start again."""
        request, names = self.dataset.request, self.dataset.classes.names
        known = len(names)
        depends_on_labels = bool(request.metrics or (request.preds and request.by))
        jobs: list[_Job] | None = None
        for number, rows in enumerate(passes):
            tally.update(rows)
            if not number:
                with suppress(*[InputError] * bool(request.excluded)):  # the class may yet come
                    jobs = self._jobs(rows)
            if depends_on_labels and len(names) > known:
                jobs = None
            self._update(jobs or [], rows)
        if jobs is not None:
            return jobs
        for rows in passes:
            self._update(jobs := jobs or self._jobs(rows), rows)
        return jobs or []

    def _jobs(self, sample: Predictions) -> list[_Job]:
        """Those by group come first, so that their memory is free before the others finish."""
        dataset = self.dataset
        request = dataset.request
        jobs = []

        def add(
            model: str, column: str | None, metrics: Sequence[str], basics: Sequence[str],
            arguments: Callable[[Predictions], Arguments],
        ) -> None:  # fmt: skip
            if metrics or basics:
                options = arguments(sample).options
                options.pop("sample_weight", None)
                options["keep"] = ["counts"] if basics and column is None else None
                estimates = StreamedEstimates(
                    metrics, basics, level=LEVEL, grouped=column is not None, limit=MAX_PIVOTS,
                    **options,
                )  # fmt: skip
                jobs.append(_Job(model, column, basics, arguments, estimates))

        self.metrics = measuring.metrics_by_model(dataset)
        for column in (*dict.fromkeys(request.by), None):
            for model, metrics in self.metrics.items():
                arguments = partial(measuring.arguments, dataset, [model], metrics)
                if model in request.preds or dataset.has_no_curves:
                    add(model, column, metrics, (), arguments)
                elif column is None and request.weight is not None:
                    add(model, None, [*metrics, "roc_auc"], AREAS, arguments)
                else:
                    add(model, column, metrics, AREAS, arguments)
                if model in request.preds and column is not None:
                    add(model, column, (), _MATCHES, partial(_for_basics, dataset, model))
        return jobs

    def _update(self, jobs: list[_Job], rows: Predictions) -> None:
        for model, column, _, arguments, estimates in jobs:
            true, (output,), _ = arguments(rows)
            groups = None if column is None else rows.groups[column]
            self._step(model, partial(estimates.update, true, output, rows.weights, groups))

    def _step(self, model: str, step: Callable[[], None]) -> None:
        with library_messages(self.dataset.place(model)):
            try:
                step()
            except (TooManyPivotsError, ExtremeWeightsError):
                raise _NeedsRowsError from None

    def _finish(self, jobs: list[_Job]) -> list[_Job]:
        """End a pass, and return the jobs that need another."""
        unfinished = []
        while jobs:
            job = jobs.pop(0)
            return_freed_memory()
            self._step(job.model, job.estimates.finish)
            if not job.estimates.done:
                unfinished.append(job)
            elif job.column is None:
                self._collect(job)
            else:
                self._collect_groups(job, job.column)
        return unfinished

    def _collect(self, job: _Job) -> None:
        model, estimates = job.model, job.estimates
        names = estimates.names()
        if job.basics:
            self.counts[model] = counts = estimates.counts()
            if self.dataset.request.weight is not None:
                names = names if "roc_auc" in self.metrics[model] else names[:-1]
                if counts.tp[-1] and counts.fp[-1]:
                    with warnings_about(quoted(model)):
                        self._areas[model] = estimates.interval("roc_auc")
        self._estimates[model] = _each_estimate(self.dataset, model, names, estimates.interval)

    def _collect_groups(self, job: _Job, column: str) -> None:
        if job.basics:
            with ignoring_undefined():
                self._basics[job.model, column] = job.estimates.by_group(job.basics)
        if job.estimates.names():
            names = np.array(self.dataset.groups[column].names, object)
            with library_messages(_subject(self.dataset, job.model, column)):
                self._grouped[job.model, column] = job.estimates.by_group(labels=names)


class _Tally:
    """Counts each model of predicted labels in one pass, and perhaps each model of scores."""

    def __init__(self, dataset: Dataset, with_scores: bool, most: int | None = None) -> None:
        request = dataset.request
        self._classes = dataset.classes
        scores = request.scores if with_scores else ()
        self._of_scores = {name: tpfp.Accumulator(max_thresholds=most) for name in scores}
        preds = request.names("preds", "class_scores")
        self._of_preds = {name: tpfp.ConfusionAccumulator() for name in preds}

    def update(self, rows: Predictions) -> None:
        for name, counts in self._of_scores.items():
            true = self._classes.as_counted(rows.labels)
            counts.update(true, rows.scores[name], sample_weight=rows.weights)
        for name, matrix in self._of_preds.items():
            matrix.update(rows.labels, rows.preds[name], sample_weight=rows.weights)

    def result(self) -> tuple[dict[str, tpfp.ThresholdCounts], dict[str, tpfp.ConfusionMatrix]]:
        counts = {name: one.result() for name, one in self._of_scores.items()}
        return counts, {name: one.result() for name, one in self._of_preds.items()}


def _counts(dataset: Dataset, model: str, draws: bool) -> tpfp.ThresholdCounts:
    """Count the rows that are held, against the positives alone if those are rare."""
    rows = dataset.whole
    positive, scores = dataset.classes.as_counted(rows.labels), rows.scores[model]
    is_long = not draws and rows.weights is None and dataset.rows >= _MANY_ROWS
    if is_long and np.count_nonzero(positive) * _RARE_ONE_IN < dataset.rows:
        cut = dataset.request.effective_threshold
        return tpfp.ThresholdCounts(against_positives(Rows(positive, scores, None), cut))
    return tpfp.evaluate(positive, scores, sample_weight=rows.weights)


def _for_basics(dataset: Dataset, model: str, rows: Predictions) -> Arguments:
    true = dataset.classes.as_counted(rows.labels)
    options = {"sample_weight": rows.weights}
    if model in rows.scores:
        return Arguments(true, [rows.scores[model]], options)
    # Only hits matter, and a confusion matrix for each group is slow with many classes.
    hits = true == dataset.classes.as_counted(rows.preds[model])
    return Arguments(np.ones_like(hits), [hits], options)


def _each_estimate(
    dataset: Dataset, model: str, metrics: Iterable[str], interval: Callable[[str], tpfp.Estimate]
) -> dict[str, tpfp.Estimate]:
    found = {}
    for metric in metrics:
        with library_messages(f"{dataset.place(model)}, {metric}"):
            found[metric] = interval(metric)
    return found


def _subject(dataset: Dataset, model: str, column: str) -> str:
    return f"{dataset.place(model)}, by {quoted(column)}"
