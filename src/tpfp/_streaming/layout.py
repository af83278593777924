"""What the first batch of a stream settles for all the others."""

from typing import Any, NamedTuple, Self

import numpy as np

from tpfp._counts.consistency import require, stored_labels
from tpfp._counts.samples import ColumnSample, Sample, read_samples
from tpfp._counts.summaries.kind import MAX_GROUP_CLASSES
from tpfp._inputs.labels import listed, read_pos_label
from tpfp._inputs.options import read_count
from tpfp._inputs.reading import Reading
from tpfp._inputs.shapes import FORMS, Form
from tpfp._runtime.arrays import Array


class Layout(NamedTuple):
    form: Form
    by_query: bool
    width: int  # the number of classes, if each has a column; otherwise 0
    names: Array | None  # those classes, unless they are 0, 1, 2 and so on
    label: Any = None  # beside one column, a true label
    holds_labels: bool = False  # whether that column has predicted labels

    @classmethod
    def of(cls, sample: Sample) -> Self:
        by_query, classes = sample.query is not None, sample.classes
        if isinstance(sample, ColumnSample):
            return cls(sample.form, by_query, 0, None, sample.true.item(0), sample.holds_labels)
        assert classes is not None
        return cls(sample.form, by_query, len(classes), None if are_numbers(classes) else classes)

    @classmethod
    def restored(cls, saved: Any) -> Self:
        form, by_query, width, names, label, holds_labels = saved
        known = form in FORMS and type(by_query) is type(holds_labels) is bool
        width = read_count("its number of classes", width, 0, MAX_GROUP_CLASSES)
        require(known and (width == 0) == (form == "column"), "its rows have no known form")
        names = None if names is None else stored_labels(names)
        return cls(form, by_query, width, names, read_pos_label(label), holds_labels)

    @property
    def classes(self) -> Array:
        return np.arange(self.width) if self.names is None else self.names

    def pinned(self, reading: Reading) -> Reading:
        """Return options under which a batch that lacks some classes has the same columns."""
        return reading._replace(labels=self.names) if reading.labels is None else reading

    def require(self, other: "Layout") -> None:
        if other.form != self.form:
            raise ValueError(
                f"These rows have {FORMS[other.form]}, but earlier ones had {FORMS[self.form]}. "
                "Pass all batches in one form."
            )
        if other.by_query != self.by_query:
            raise ValueError("Only some batches have a query. Pass it with all of them, or none.")
        if other.width != self.width or other.names is not self.names:
            ours, theirs = self.classes.tolist(), other.classes.tolist()
            if ours != theirs:
                raise ValueError(
                    f"These scores are for the classes {listed(theirs)}, but earlier ones were for "
                    f"{listed(ours)}. Keep to one set of classes, and unless they are 0, 1, 2 and "
                    "so on, pass labels."
                )

    def example(self, reading: Reading) -> Sample:
        """Return one row of this layout. Its summaries show what saved ones must look like."""
        true: Any = [self.label]
        scores: Any = true if self.holds_labels else [0.5]
        reading = reading._replace(class_axis=None, ignore_index=None)
        if self.width:
            scores = np.full((1, self.width), 1 / self.width)
            true = self.classes[:1] if self.form == "classes" else scores > 0
        query = [0] if self.by_query else None
        return read_samples(true, {"y_score": scores}, {}, None, query, reading)[0][0]


def are_numbers(classes: Array) -> bool:
    """Tell whether the classes are 0, 1, 2 and so on, which a batch shows by its shape alone."""
    return classes.dtype.kind == "i" and bool((classes == np.arange(len(classes))).all())
