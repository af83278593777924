"""What every kind of summary can do: be made from rows, be added, and be saved."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, NamedTuple, Self, TypeVar

import numpy as np

from tpfp._inputs.batch import Batch, Form, Statistic
from tpfp._inputs.columns import MAX_WEIGHT
from tpfp._inputs.exact import is_text
from tpfp._inputs.grouping import Grouping
from tpfp._inputs.messages import listed
from tpfp._inputs.options import DEFAULTS, Options
from tpfp._kernels.counts import add_in_pairs
from tpfp._runtime import sizes
from tpfp._runtime.arrays import Array
from tpfp._summaries.one_pass import ColumnSums

Summary = TypeVar("Summary")
MAX_GROUP_CLASSES = 100_000_000


class ClassValues(NamedTuple):
    """A metric of each class against the rest, as `values[group, class]`; NaN where undefined."""

    values: Array
    support: Array  # each class's own rows, or their weight
    labels: Array
    pos_label: Any
    form: Form
    options: Options = DEFAULTS
    in_use: Array | bool = True  # False for a class that a group neither holds nor predicts


def are_flags(pos_label: Any, form: Form) -> bool:
    """Tell whether a summary's labels are False and True, for the negative and positive rows."""
    return form == "column" and pos_label is True


def excluded_labels(options: Options, form: Form) -> list[Any]:
    """Return the classes of no mean: `exclude_classes`, and the label of the ignored rows."""
    excluded = [] if options["exclude_classes"] is None else options["exclude_classes"].tolist()
    ignored = options["ignore_index"]
    names = options["labels"]
    if names is not None and is_text(names) and ignored in range(len(names)):
        ignored = names.item(int(ignored))  # the true labels are indices of these names
    return excluded if ignored is None or form == "labels" else [*excluded, ignored]


def in_means(labels: Array, pos_label: Any, form: Form, options: Options) -> Array | None:
    """Flag the columns that count in a mean, or return None if all do."""
    if options["exclude_classes"] is options["ignore_index"] is None:
        return None
    excluded = excluded_labels(options, form)
    if are_flags(pos_label, form):
        named = excluded_labels(options, "labels")
        excluded = [label == positive_label(options) for label in named]
    counted = np.array([label not in excluded for label in labels.tolist()], np.bool_)
    return None if counted.all() else counted


def positive_label(options: Options) -> Any:
    return 1 if options["pos_label"] is None else options["pos_label"]


@dataclass(frozen=True)
class Aggregator(Generic[Summary]):
    """Makes one kind of summary. Metrics whose aggregators are equal share the summary.

    A summary never changes, and has an entry for each group of rows. So one function serves all
    the rows as a single group, slices, queries, and resamples laid end to end.
    """

    name: ClassVar[str]

    def needs(self) -> tuple[Statistic, ...]:
        """Name every column of a batch that `of` reads, besides the weights."""
        raise NotImplementedError

    def of(self, batch: Batch, groups: Grouping | None) -> Summary:
        raise NotImplementedError

    def add(self, first: Summary, second: Summary) -> Summary:
        """Return the summary of both sets of rows, group by group."""
        raise NotImplementedError

    def add_all(self, summaries: Sequence[Summary]) -> Summary:
        return add_in_pairs(self.add, summaries)

    def given(self, number: Any, average: str | None) -> Self:
        """Return the aggregator that a metric needs when its name has this number and average."""
        return self

    def by_class(
        self, summary: Summary, function: Callable[[Any], Any], pooled: bool
    ) -> ClassValues:
        """Apply the function of a metric that has a value per class, or one for them `pooled`."""
        raise NotImplementedError

    def regrouped(self, summary: Summary, places: Array, count: int) -> Summary:
        """Return the summary for `count` groups, among which its own have these rising `places`."""
        raise NotImplementedError

    # For plain columns, whose sums one pass can make.

    def bins_in_one_pass(self) -> int | None:
        """Return how many bins of confidence `of_sums` needs, or None if it cannot serve."""
        return None

    def of_sums(self, batch: Batch, sums: ColumnSums) -> Summary:
        """Return what `of` would without groups, given the sums of the statistics that it needs."""
        raise NotImplementedError

    # For the jackknife, which subtracts summaries.

    def as_sums(self, summary: Summary) -> Array | None:
        """Return the summary as one array, by group first, if it adds by a plain sum."""
        return None

    def with_sums(self, summary: Summary, sums: Array) -> Summary:
        """Undo `as_sums`, for any number of groups."""
        raise NotImplementedError

    def cell_of(self, batch: Batch) -> tuple[Array, ...] | None:
        """Return columns of few values, if rows that agree in them add the same to a summary."""
        return None

    # For streams, which have one group and add their batches later.

    def size(self, summary: Summary) -> int:
        """Return about how many values of a batch take the memory that this summary does."""
        raise NotImplementedError

    def buffer_size(self, batch: Batch) -> int:
        """Return how many values of batches like this one are worth summarising together."""
        return sizes.CACHE_ROWS

    def can_defer(self, batch: Batch, total: Summary | None) -> bool:
        """Tell whether summarising this batch, and adding that to the total, cannot fail."""
        return True

    def require_addable(self, first: Summary, second: Summary) -> None:
        """Raise what `add` would of rows in one layout, apart from an overflow, but quickly."""

    def weight(self, summary: Summary) -> float:
        """Return the total that `add` must keep from overflowing."""
        return 0

    def encode(self, summary: Summary) -> list[Any]:
        """Return the summary's saved form. Users have stored it, so it must not change."""
        raise NotImplementedError

    def decode(self, saved: Any, like: Summary) -> Summary:
        """Check and undo `encode`. `like` is the summary of other rows in the same layout."""
        raise NotImplementedError


def count_groups(groups: Grouping | None, classes: int = 1) -> int:
    count = 1 if groups is None else len(groups.labels)
    if count * classes > MAX_GROUP_CLASSES:
        raise ValueError(
            f"{count:,} groups of {classes:,} classes or bins each are too many; the limit is "
            f"{MAX_GROUP_CLASSES:,} in all. Measure fewer groups at a time."
        )
    return count


def spread(by_group: Array, places: Array, count: int, axis: int = 0) -> Array:
    """Move the groups along `axis` to these places among `count`. The others get zeros."""
    wide = np.zeros((*by_group.shape[:axis], count, *by_group.shape[axis + 1 :]), by_group.dtype)
    wide.swapaxes(0, axis)[places] = by_group.swapaxes(0, axis)
    return wide


def require_alike(first: Any, second: Any, same_classes: bool) -> None:
    """Refuse to add two summaries by class unless their rows were read in one way."""
    if (first.form, first.pos_label) != (second.form, second.pos_label):
        raise ValueError("These rows are of another kind than earlier ones. Pass all in one form.")
    differ = first.labels is not second.labels and same_classes
    if differ and not np.array_equal(first.labels, second.labels):
        ours, theirs = listed(first.labels.tolist()), listed(second.labels.tolist())
        raise ValueError(f"The scores are for the classes {theirs}, but earlier ones for {ours}.")


def require_addable(first: Array, second: Array) -> None:
    """Refuse to add counts, given their parts, whose total would overflow."""
    require_total(first.sum().item() + second.sum().item())


def require_total(total: float) -> None:
    if total > (limit := (1 << 63) - 1 if isinstance(total, int) else MAX_WEIGHT):
        raise ValueError(f"The counts would add up to more than {limit:.3g}.")
