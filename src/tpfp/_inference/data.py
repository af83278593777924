"""Paired data: the same rows once for each model, as every call here reads them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tpfp._inference.design import Design, EffectiveSizes
from tpfp._inference.options import InferenceOptions, Settings, for_the_reader
from tpfp._inputs.alignment import headings_of
from tpfp._inputs.batch import Batch, Convention
from tpfp._inputs.containers import columns_in
from tpfp._inputs.grouping import Grouping
from tpfp._inputs.labels import encode
from tpfp._inputs.messages import argument
from tpfp._inputs.options import read_options
from tpfp._inputs.reader import MEASURE, read_models
from tpfp._kernels.resample.influence import SortedRows, sort_descending
from tpfp._runtime.arrays import Array
from tpfp._summaries import Sums, Terms, Thresholds
from tpfp._table import Metric, Selection

_MANY_BINS = 256


@dataclass(eq=False, repr=False)
class PairedData:
    """It keeps what several metrics, or several groupings, have in common."""

    batches: list[Batch]
    clusters: Array | None  # each row's, numbered from 0
    settings: Settings
    class_sizes: dict[Any, EffectiveSizes] = field(init=False, default_factory=dict)
    _sorted: dict[int, SortedRows] = field(init=False, default_factory=dict)  # by model
    _latest: tuple[Grouping | None, Design] | None = field(init=False, default=None)

    def sorted(self, model: int) -> SortedRows:
        """Return the rows of a model with one column of scores, from the highest down."""
        if model not in self._sorted:
            self._sorted[model] = sort_descending(Thresholds().column(self.batches[model], 0)[0])
        return self._sorted[model]

    def design(self, groups: Grouping | None) -> Design:
        """Return the design of the rows in these groups. `class_sizes` belongs to the latest."""
        if self._latest is None or self._latest[0] is not groups:
            first = self.batches[0]
            codes = np.zeros(len(first), np.int64) if groups is None else groups.codes
            count = 1 if groups is None else len(groups.labels)
            self._latest = groups, Design(codes, count, self.clusters, first.weights)
            self.class_sizes = {}
        return self._latest[1]

    def resolve(self, selection: Selection) -> Selection:
        """Return the metrics as they are best measured on these rows, and on any part of them."""
        selection = selection.for_rows(self.batches)
        return type(selection)([*map(self.without_empty_bins, selection.metrics)])

    def without_empty_bins(self, metric: Metric) -> Metric:
        """Each group and each resample has all bins, so a million would dwarf the rows."""
        kind = metric.summary
        if not isinstance(kind, Sums) or (kind.number or 0) <= _MANY_BINS:
            return metric
        for batch in self.batches:
            Selection([metric]).prepare(batch)
        bins: Any = [kind.terms_of(batch).bins for batch in self.batches]
        if bins[0] is None:
            return metric
        used = encode(np.concatenate(bins, axis=None))[0]

        def terms(batch: Batch) -> Terms:
            own = kind.terms_of(batch)
            assert own.bins is not None
            return own._replace(bins=used[:-1].searchsorted(own.bins), n_bins=len(used))

        return metric._replace(summary=Sums(terms, kind.reads))


def read_data(
    y_true: Any,
    outputs: Mapping[str, Any],
    keys: Mapping[str, Any],
    settings: Settings,
    options: InferenceOptions,
    convention: Convention = MEASURE,
) -> tuple[PairedData, list[Grouping]]:
    """Return the data, and its rows' grouping by each of the `keys`."""
    reading = read_options(for_the_reader(options))
    if clustered := options.get("cluster") is not None:
        keys = {**keys, "cluster": options["cluster"]}
    weights = options.get("sample_weight")
    query = options.get("query")
    batches, groupings = read_models(y_true, outputs, keys, weights, query, reading, convention)
    return PairedData(batches, groupings.pop().codes if clustered else None, settings), groupings


def named_columns(argument: str, given: Any) -> dict[str, Any] | None:
    """Return the columns of a dict or a frame by their names, as text; None for anything else."""
    if isinstance(given, Mapping):
        names = [*given]
    elif hasattr(type(given), "dims") or (names := headings_of(given)) is None:  # type: ignore[assignment]
        return None
    if not names or len({*map(str, names)}) < len(names):
        raise ValueError(f"{argument} needs at least one name, and no name twice; got {names}.")
    columns = given.values() if isinstance(given, Mapping) else columns_in(given)
    return dict(zip(map(str, names), columns, strict=True))


def keys_of(by: Any) -> tuple[list[str], dict[str, Any]]:
    """Return the names of the keys in `by`, and their columns as messages should name them."""
    named = {} if by is None or (isinstance(by, Mapping) and not by) else named_columns("by", by)
    if named is None:
        return [str(getattr(by, "name", None) or "by")], {"by": by}
    return [*named], as_arguments("by", named)


def as_arguments(argument: str, columns: Mapping[str, Any]) -> dict[str, Any]:
    """Name the columns as messages should."""
    return {f"{argument}[{name!r}]": column for name, column in columns.items()}


def require_direction(selection: Selection) -> None:
    for metric in selection.metrics:
        if metric.entry.higher_is_better is None:
            raise ValueError(
                f"{metric.name} is neither better nor worse for being higher, so it cannot judge "
                f"a model. {argument('compare()')} tests whether it differs."
            )
