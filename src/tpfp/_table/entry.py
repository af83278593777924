"""What the table states of a metric."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from tpfp._counts.class_areas import Area
from tpfp._counts.summaries import Kind
from tpfp._inputs.shapes import Form


class Entry(NamedTuple):
    """`function` takes the summary and, if the name has one, its number; NaN is undefined.

    It returns a value for each group. With `classes`, it takes what the summary holds of single
    classes instead, and the table picks the positive one or averages them.
    """

    name: str  # a number in it is an example
    summary: Kind[Any]
    function: Callable[..., Any]
    higher_is_better: bool | None
    range: tuple[float, float]
    about: str
    undefined_when: str = "no row counts"
    number: Callable[[str, Any], Any] | None = None  # checks the number, given what to call it
    classes: Literal["macro by default", "need an average"] | None = None
    forms: tuple[Form, ...] = ("column", "classes", "labels")
    of_probabilities: bool = False  # though its summary takes any scores
    graded: bool = False  # of a ranked list, whose labels are grades of relevance
    area: Area | None = None  # a quicker way to the same value, where no counts need to be kept
    delong: bool = False  # whether DeLong's variance is this metric's
    stratified: int | None = None  # its number in the compiled bootstrap, which fixes class sizes
    over_classes: bool = False  # a mean over the classes, though it has no value for each
