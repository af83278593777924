"""What every kind of summary can do."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, NamedTuple, Self, TypeVar

import numpy as np

from tpfp._counts.samples import Sample
from tpfp._inputs.grouping import Grouping
from tpfp._inputs.labels import listed
from tpfp._inputs.shapes import Form
from tpfp._runtime.arrays import Array

Summary = TypeVar("Summary")
MAX_GROUP_CLASSES = 100_000_000


class ClassValues(NamedTuple):
    """A metric of each class against the rest, as `values[group, class]`; NaN where undefined."""

    values: Array
    support: Array  # each class's own rows, or their weight
    labels: Array
    pos_label: Any
    form: Form
    in_use: Array | bool = True  # False for a class that a group neither holds nor predicts


@dataclass(frozen=True)
class Kind(Generic[Summary]):
    """How rows become one kind of summary. Metrics whose kinds are equal share the summary.

    A summary is a tuple of plain values, with an entry for each group of rows. So one function
    serves all the rows as a single group, slices, queries, and resamples laid end to end.
    """

    name: ClassVar[str]

    def facts(self) -> tuple[str, ...]:
        """Name the facts of a sample that `of` reads, besides the truth and the weights."""
        raise NotImplementedError

    def of(self, sample: Sample, groups: Grouping | None) -> Summary:
        raise NotImplementedError

    def add(self, first: Summary, second: Summary) -> Summary:
        """Return the summary of both sets of rows, group by group."""
        raise NotImplementedError

    def given(self, number: Any, average: str | None) -> Self:
        """Return the kind that a metric needs when its name has this number and average."""
        return self

    def as_sums(self, summary: Summary) -> Array | None:
        """Return the summary as one array, by group first, if it adds by a plain sum."""
        return None

    def with_sums(self, summary: Summary, sums: Array) -> Summary:
        """Undo `as_sums`, for any number of groups."""
        raise NotImplementedError

    def cell_of(self, sample: Sample) -> tuple[Array, ...] | None:
        """Return columns of few values, if rows that agree in them add the same to a summary."""
        return None

    def by_class(
        self, summary: Summary, function: Callable[[Any], Any], pooled: bool
    ) -> ClassValues:
        """Apply the function of a metric that has a value per class, or one for them `pooled`."""
        raise NotImplementedError


def count_groups(groups: Grouping | None, classes: int = 1) -> int:
    count = 1 if groups is None else len(groups.labels)
    if count * classes > MAX_GROUP_CLASSES:
        raise ValueError(
            f"{count:,} groups of {classes:,} classes or bins each are too many; the limit is "
            f"{MAX_GROUP_CLASSES:,} in all. Measure fewer groups at a time."
        )
    return count


def require_alike(first: Any, second: Any, same_classes: bool) -> None:
    """Refuse to add two summaries by class unless their rows were read in one way."""
    if (first.form, first.pos_label) != (second.form, second.pos_label):
        raise ValueError("These rows are of another kind than earlier ones. Pass all in one form.")
    if same_classes and not np.array_equal(first.labels, second.labels):
        ours, theirs = listed(first.labels.tolist()), listed(second.labels.tolist())
        raise ValueError(f"The scores are for the classes {theirs}, but earlier ones for {ours}.")
