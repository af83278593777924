"""The rows that count, from all the files, a batch at a time or all at once."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from tpfp._cli.io.bands import with_bands
from tpfp._cli.io.files import file_names
from tpfp._cli.io.join import NEW, OLD, Join
from tpfp._cli.io.labels import MISSING, ClassVocabulary
from tpfp._cli.io.reader import (
    Codebook,
    ColumnBatch,
    TableReader,
    concat_batches,
    return_freed_memory,
)
from tpfp._cli.io.runs import Run
from tpfp._cli.io.source import first
from tpfp._cli.messages import InputError, counted, listed, quoted, say
from tpfp._cli.options import MODEL_KINDS, ColumnKey, Request
from tpfp._runtime.arrays import Array

_SAMPLE_ROWS = 2000  # of each class, to tell which way a score runs
_LEAST_EXCESS = 0.1
_LEAST_Z = 4


class Predictions(NamedTuple):
    """A batch of rows. Labels, groups, queries and clusters are integer codes.

    Each dict has an array for each column, by its name.
    """

    labels: Array  # the numbers themselves if they are continuous, and zeros if none are needed
    scores: dict[str, Array]
    preds: dict[str, Array]  # and the top class of each model with class scores
    class_scores: dict[str, Array]
    groups: dict[str, Array]
    weights: Array | None
    queries: Array | None
    clusters: Array | None
    unlabelled: Array | None = None  # flags the rows whose labels are late, if there are periods


class Unscored(NamedTuple):
    """Rows that only one model has no prediction for."""

    model: str
    rows: int
    codes: dict[ColumnKey, Array]  # of groups, queries and clusters, where another file has them


class Dataset:
    """The files of a request. The attributes describe the rows of the latest pass over them."""

    whole: Predictions  # all the rows, after `load` or `hold`

    def __init__(self, request: Request, baseline: Request | None = None) -> None:
        self.request = request  # reading fills in the columns that were not named
        self._as_typed = request
        self._baseline = baseline
        self._codebook = Codebook(request)
        self.classes = self._codebook.classes
        self.groups = self._codebook.groups
        self.rows = self.dropped_rows = 0
        self.unscored: list[Unscored] = []  # beside a baseline, among the dropped rows
        self.scored_classes: Array | None = None  # the class of each column of class scores
        self._places: Mapping[str, str] = {}
        self._left_out: Counter[tuple[str, str]] = Counter()  # by file and reason
        self._is_reversed: dict[str, bool] = {}  # for each column of scores, once it is evident

    @cached_property
    def paths(self) -> list[str]:
        """The files that every pass reads, even if a folder has gained others."""
        return file_names(self._as_typed.files)

    @property
    def is_held(self) -> bool:
        return hasattr(self, "whole")

    def pages(self) -> Iterator[Predictions]:
        """Read the files from the start. `finish` or `hold` ends the pass.

        A code means the same in every pass. Joins, class scores, queries, clusters and bands need
        `load`.
        """
        self.rows = self.dropped_rows = 0
        self._left_out.clear()
        reader = TableReader(self._as_typed, self._codebook, paths=self.paths)
        for batch in reader:
            self.request = reader.request
            self._where = reader.where
            if len((kept := self._kept(batch, reader.file)).labels):
                self._note_directions(kept)
                yield kept

    def hold(self, whole: Predictions | None) -> None:
        """Keep all the rows of a pass, if it had any."""
        if whole is not None:
            self.whole = whole
            self._note_directions(whole)
        self.finish()

    def load(self) -> Predictions:
        """Read all the rows into `whole`, joined with those of the truth and the baseline."""
        table: TableReader | Join
        if self.request.truth is None and self._baseline is None:
            table = TableReader(self.request, self._codebook)
            batch = concat_batches(table)
        else:
            table = Join(self.request, self._baseline, self._codebook)
            batch = table.batch
            self._places = table.places
            self.dropped_rows = table.dropped_rows
        self.request = table.request
        self._where = table.where
        if self.request.is_run:
            run = Run(batch, self.request, self._codebook, self.place)
            self.dropped_rows += run.dropped_rows
            batch = run.completed()
        unmatched = table.unmatched if isinstance(table, Join) else {}
        self.request = with_bands(self.request, [batch, *unmatched.values()], self._codebook)
        self.whole = self._kept(batch, self._where)
        if self._baseline is not None and self.dropped_rows:
            parts = [*unmatched.items(), (NEW, batch), (OLD, batch)]
            self.unscored = [self._unscored(model, part) for model, part in parts]
        self._note_directions(self.whole)
        self._codebook.keys.clear()  # their text may be most of the memory
        return_freed_memory()
        self.finish()
        for name in self.request.class_scores:
            self._align_classes(name, table.headings[name], self.whole)
        return self.whole

    @property
    def has_no_curves(self) -> bool:
        """Whether the scores are plain numbers, or rank rows within queries or by grade."""
        request = self.request
        has_grades = request.is_graded and request.scores and not self.classes.is_binary()
        return bool(request.query or has_grades or request.is_continuous)

    def excluded(self) -> Array:
        """Return the codes of the classes that --exclude-class names, once the rows are read."""
        codes = [self.classes.find(name, "--exclude-class") for name in self.request.excluded]
        return np.array(codes, np.intp)

    def place(self, column: str | None) -> str:
        """Name a column of all the files, once the first is open."""
        return self._places.get(column or "", f"{self._where}, column {quoted(column)}")

    def summary(self) -> dict[str, Any]:
        """Return the fields of JSON that say what was read, and which labels are positive."""
        classes = self.classes
        is_positive = classes.is_positive()
        order = classes.in_order()
        has_sides = classes.is_binary() and not self.request.is_continuous
        sides = {
            key: [classes.names[code] for code in order if is_positive[code] == side]
            for key, side in {"positive": True, "negative": False}.items()
        }
        return {
            "rows": self.rows,
            "dropped_rows": self.dropped_rows,
            "label": self.request.label,
            **(sides if has_sides else dict.fromkeys(sides)),
            "weight": self.request.weight,
            "query": self.request.query,
            "cluster": self.request.cluster,
        }

    def describe(self) -> list[str]:
        """Return the summary as lines of text."""
        summary = self.summary()
        request = self.request
        dropped = f", leaving out {self.dropped_rows:,}" if self.dropped_rows else ""
        weight = "" if request.weight is None else f", weighted by {quoted(request.weight)}"
        query = "" if request.query is None else f", ranked within each {quoted(request.query)}"
        cluster = "" if request.cluster is None else f", clustered by {quoted(request.cluster)}"
        label = f"Label {quoted(request.label)}"
        if summary["positive"] is not None:
            positive, negative = (listed(summary[s]) or "none" for s in ("positive", "negative"))
            label += f": positive {positive}; negative {negative}"
        rows = f"{counted(self.rows, 'row')}{dropped}{weight}{query}{cluster}"
        return [rows] if request.label is None else [rows, label]

    def _kept(self, batch: ColumnBatch, file: str) -> Predictions:
        """Drop the rows of weight zero, and drop or refuse those with a missing value."""
        request = self.request
        if request.scores:
            self.classes.require_binary_or_graded()
        absent = np.zeros(len(next(iter(batch.values())).values), bool)
        if request.weight is not None:
            absent = batch[ColumnKey("weight", request.weight)].values == 0
            self._drop(absent, file, "of weight zero")
        late = None
        for column, data in batch.items():
            if column.kind == "label" and request.period is not None:
                late = data.missing
            elif (index := first(missing := data.missing & ~absent)) is not None:
                if not request.drop_missing:
                    raise InputError(
                        f"{data.place(index)}: the value is missing. Fill it in, or pass "
                        "--drop-missing."
                    )
                where = self._places.get(column.name, quoted(column.name))
                self._drop(missing, file, f"with no value in {where}")
                absent |= missing
        kept = ~absent if absent.any() else slice(None)

        def of(kind: str) -> dict[str, Array]:
            return {key.name: batch[key].values[kept] for key in request.named(kind)}

        def numbered(kind: str) -> Array | None:
            for name, kept_at in of(kind).items():
                return self._codebook.keys[ColumnKey(kind, name)].codes().take(kept_at)
            return None

        labels = next(iter(of("label").values()), np.zeros(len(absent), np.int8)[kept])
        weights = next(iter(of("weight").values()), None)
        self.rows += len(labels)
        models = of("scores"), of("preds"), of("class_scores")
        keys = numbered("query"), numbered("cluster")
        return Predictions(
            labels, *models, of("by"), weights, *keys, None if late is None else late[kept]
        )

    def _unscored(self, model: str, batch: ColumnBatch) -> Unscored:
        """Find the rows that would count if they had this model's prediction."""
        chosen: Any = True
        for (kind, name), data in batch.items():
            is_own = kind in MODEL_KINDS and name == model
            chosen = chosen & (data.missing if is_own else ~data.missing)
            if kind == "weight":
                chosen &= data.values != 0
        codes = {}
        for key, data in batch.items():
            if key.kind == "by":
                codes[key] = data.values[chosen]
            elif key.kind in ("query", "cluster"):
                codes[key] = self._codebook.keys[key].codes().take(data.values[chosen])
        return Unscored(model, int(np.count_nonzero(chosen)), codes)

    def _drop(self, marks: Array, file: str, reason: str) -> None:
        count = int(np.count_nonzero(marks))
        self.dropped_rows += count
        self._left_out[file, reason] += count

    def _note_directions(self, rows: Predictions) -> None:
        known = slice(None) if rows.unlabelled is None else ~rows.unlabelled
        for name, scores in rows.scores.items():
            if name not in self._is_reversed and self.classes.names:
                relevant = self.classes.is_relevant().take(rows.labels[known])
                if sign := _evident_direction(relevant, scores[known]):
                    self._is_reversed[name] = sign < 0

    def finish(self) -> None:
        """Say what a pass has shown, and refuse rows that cannot be measured."""
        for (file, reason), count in (+self._left_out).items():
            say(f"{file}: left out {counted(count, 'row')} {reason}.")
        if not self.rows:
            raise InputError(f"{self._where}: there are no rows to count.")
        self.classes.require_positive_seen(self.place(self.request.label))
        self.classes.warn_of_full_stop()
        for name in filter(self._is_reversed.get, self._is_reversed):
            say(
                f"{self.place(name)}: the score seems to run backwards, as the positive rows have "
                "the lower values. Higher must mean positive. Negate a rank or a distance, and "
                "give the probability of the positive class, not of the other."
            )
        for column, groups in self.groups.items():
            groups.warn_of_lookalikes(self.place(column))

    def _align_classes(self, name: str, headings: list[str] | int, rows: Predictions) -> None:
        """Put a model's columns in the order of the first model's."""
        codes = _scored_classes(self.place(name), headings, self.classes, rows.labels)
        if self.scored_classes is None:
            self.scored_classes = codes
        ours, wanted = (self.classes.as_counted(c).tolist() for c in (codes, self.scored_classes))
        if odd := sorted({*ours} ^ {*wanted}):
            raise InputError(
                f"{self.place(name)}: every model needs scores for the same classes, but only "
                f"some have {listed([self.classes.names[code] for code in odd])}."
            )
        scores = rows.class_scores[name]
        rows.preds[name] = codes.take(scores.argmax(axis=1))
        if ours != wanted:
            rows.class_scores[name] = scores[:, np.argsort(ours)[np.argsort(np.argsort(wanted))]]


def _evident_direction(relevant: Array, scores: Array) -> int:
    """Return 1 or -1 if a sample's AUC is far above or below a half, and otherwise 0."""
    retrieved = scores != -np.inf
    sides = scores[relevant & retrieved], scores[~relevant & retrieved]
    positives, negatives = (np.sort(side[:: len(side) // _SAMPLE_ROWS + 1]) for side in sides)
    if not (pairs := len(positives) * len(negatives)):
        return 0
    below = negatives.searchsorted(positives, "left") + negatives.searchsorted(positives, "right")
    excess = below.sum() / (2 * pairs) - 0.5
    std_error = np.sqrt((len(positives) + len(negatives) + 1) / (12 * pairs))  # Mann and Whitney's
    return int(np.sign(excess)) if abs(excess) > max(_LEAST_EXCESS, _LEAST_Z * std_error) else 0


def _scored_classes(
    where: str, headings: Sequence[str] | int, classes: ClassVocabulary, true: Array
) -> Array:
    """Return the code of each column's class, given the columns' names or else their number."""
    present = np.flatnonzero(np.bincount(true[true != MISSING]))
    if isinstance(headings, int):
        headings = _order_of_a_list(where, headings, classes)
    codes = np.array([classes.code_of_heading(name, where) for name in headings])
    if (index := first(codes == MISSING)) is not None:
        raise InputError(f"{where}: {quoted(headings[index])} stands for a missing value.")
    if classes.positive is not None and len(codes) > 2:
        raise InputError(
            f"{where}: --positive cannot apply to the scores of {len(codes):,} classes. To measure "
            "one class against the rest, pass its column as --score."
        )
    scored, seen = classes.as_counted(codes), classes.as_counted(present)
    if len(lacking := present[~np.isin(seen, scored)]):
        raise InputError(
            f"{where}: there are scores for {listed(headings)}, but none for the true label "
            f"{listed([classes.names[code] for code in lacking])}."
        )
    if len(np.unique(scored)) < len(scored):
        raise InputError(f"{where}: two of {listed(headings)} are the same class.")
    if len(unseen := np.flatnonzero(~np.isin(scored, seen))):
        say(f"{where}: no row's true label is {listed([headings[at] for at in unseen.tolist()])}.")
    return codes


def _order_of_a_list(where: str, count: int, classes: ClassVocabulary) -> list[str]:
    if classes.are_below(count):
        return [*map(str, range(count))]
    names = [classes.names[code] for code in classes.in_order()]
    if len(names) != count:
        raise InputError(
            f"{where}: the lists have {count:,} scores, but the labels are {listed(names)}. "
            "Number the classes from 0, or write a column per class."
        )
    say(f"{where}: took the scores to be for {listed(names)}, in this order.")
    return names
