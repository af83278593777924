"""The options that the commands share, the checks on their values, and the request they make."""

import io
import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import click

from tpfp._cli.messages import InputError, listed, printable, quoted, say
from tpfp._inference.margins import DEFAULT
from tpfp._inputs.messages import needs_extra
from tpfp._results.gate import COVERAGE
from tpfp._table import find_metric

MODEL_KINDS = "scores", "preds", "class_scores"
# The columns that describe a row, whatever the model. Any of the joined tables may hold them.
ATTRIBUTE_KINDS = "label", "weight", "query", "cluster", "by", "bands"
NUMBER_LIMIT = 1_000  # characters; the time to read an integer grows with their square
_FIGURE_SUFFIXES = ".png", ".svg", ".pdf"
_F = TypeVar("_F", bound=Callable[..., Any])


class ColumnKey(NamedTuple):
    kind: str  # the field of the request that names it
    name: str


@dataclass(frozen=True)
class Request:
    """The fields are the command's arguments. A column left out is looked for by its name."""

    files: tuple[str, ...]
    truth: str | None = None
    ids: tuple[str, ...] = ()
    label: str | None = None
    scores: tuple[str, ...] = ()
    preds: tuple[str, ...] = ()
    class_scores: tuple[str, ...] = ()  # patterns, or columns of lists
    weight: str | None = None
    query: str | None = None
    cluster: str | None = None
    by: tuple[str, ...] = ()
    bands: tuple[str, ...] = ()  # `Dataset.load` cuts them, and moves them to `by`
    positive: str | None = None
    drop_missing: bool = False
    no_header: bool = False
    encoding: str | None = None
    decimal: str | None = None
    sheet: str | None = None
    metrics: tuple[str, ...] = ()
    logits: bool = False
    threshold: float | None = None
    excluded: tuple[str, ...] = ()  # classes
    period: str | None = None  # it is also among `by`
    every: str | None = None
    needs_classes: bool = False  # whatever the metrics are, as for a rule about the ROC AUC

    def named(self, *kinds: str) -> list[ColumnKey]:
        """Return the columns that these fields name."""
        given = ((kind, getattr(self, kind)) for kind in kinds)
        return [
            ColumnKey(kind, name)
            for kind, names in given
            for name in (names if isinstance(names, tuple) else [names])
            if name is not None
        ]

    def names(self, *kinds: str) -> list[str]:
        return [column.name for column in self.named(*kinds)]

    @property
    def models(self) -> list[str]:
        return self.names(*MODEL_KINDS)

    @property
    def columns(self) -> list[str]:
        return self.names(*ATTRIBUTE_KINDS, *MODEL_KINDS, "ids")

    def kind_of(self, model: str) -> str:
        return next(kind for kind, name in self.named(*MODEL_KINDS) if name == model)

    @property
    def is_graded(self) -> bool:
        """Whether the labels may be grades of relevance."""
        ranks = any(find_metric(one).is_ranked for one in self.metrics)
        return self.query is not None or (ranks and not self.class_scores)

    @property
    def is_run(self) -> bool:
        """Whether the rows are what a search retrieved for each query, beside what was judged."""
        metrics = [*map(find_metric, self.metrics)]
        of_lists = (one.is_ranked or one.entry.name == "average_precision" for one in metrics)
        return self.query is not None and (any(of_lists) or not metrics)

    @property
    def is_judged_run(self) -> bool:
        return self.is_run and self.truth is not None

    @property
    def is_continuous(self) -> bool:
        """Whether no metric knows of classes, so that any labels are plain numbers."""
        if self.needs_classes or self.positive is not None or not self.metrics:
            return False
        return not any(find_metric(name).uses_classes for name in self.metrics)

    @property
    def needs_label(self) -> bool:
        if self.period is not None and self.metrics and not self.class_scores:
            return any(find_metric(one).needs_target for one in self.metrics)
        return not self.is_continuous or any(find_metric(one).needs_target for one in self.metrics)

    @property
    def effective_threshold(self) -> float:
        return (0 if self.logits else 0.5) if self.threshold is None else self.threshold


def number(text: str) -> float:
    """Parse a number. An integer stays an int, as a float could round it."""
    if len(text) > NUMBER_LIMIT:
        raise click.BadParameter(f"it is over the limit of {NUMBER_LIMIT:,} characters.")
    with suppress(ValueError):
        return int(text)
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if math.isnan(value):
        raise click.BadParameter(f"{_shown(text)} is not a number.")
    if math.isinf(value) and "inf" not in text.lower():
        raise click.BadParameter(f"{_shown(text)} is beyond the range of float64.")
    return value


def positive_number(text: str) -> float:
    if not 0 < (value := number(text)) < 1e300:
        raise click.BadParameter(f"{_shown(text)} is not a finite number above 0 and below 1e300.")
    return value


def margin_entry(text: str) -> tuple[str, float | str]:
    """Parse `[METRIC=]X` or `[METRIC=]X%` into a key and a value of the library's `margin`."""
    name, _, amount = text.rpartition("=")
    key = folded_name(name) or DEFAULT
    amount = amount.strip()
    if not 0 <= (value := number(amount.removesuffix("%"))) < 1e300:
        raise click.BadParameter(
            f"{_shown(amount)} is not a loss, which is a finite number from 0 up."
        )
    key = key if key in (DEFAULT, COVERAGE) else metric_name(name)
    return key, amount if amount.endswith("%") else value


def margin_of(entries: Sequence[tuple[str, float | str]]) -> Any:
    """Return the library's `margin`. Scripts override their own defaults, so the last one wins."""
    margins = dict(entries)
    for key in margins:
        if len(given := [*dict.fromkeys(value for own, value in entries if own == key)]) > 1:
            scope = "" if key == DEFAULT else f" for {key}"
            say(f"--margin takes one value{scope}, but was given {listed(given)}. Took the last.")
    return margins if margins.keys() - {DEFAULT} else margins.get(DEFAULT, 0)


def _shown(text: str) -> str:
    return printable(quoted(text))


def single_option(*names: str, default: str | None = None, **settings: Any) -> Callable[[_F], _F]:
    """Declare an option of one value. Given several, click would keep the last in silence."""
    defaults = () if default is None else (default,)
    return click.option(*names, multiple=True, default=defaults, callback=_only_value, **settings)


def _only_value(_: click.Context, option: click.Parameter, values: Sequence[Any]) -> Any:
    if len(distinct := [*dict.fromkeys(values)]) > 1:
        problem = f"{option.opts[0]} takes one value, but was given {listed(distinct)}"
        if option.metavar == "COL":
            raise InputError(f"{problem}. Choose one.")
        say(f"{problem}. Took the last.")  # scripts override their own defaults in this way
    return values[-1] if values else None


def _encoding(name: str) -> str:
    try:
        io.TextIOWrapper(io.BytesIO(), name)
    except LookupError:
        raise click.BadParameter(
            f"{name!r} is not a text encoding, such as gb18030 or cp1252."
        ) from None
    return name


def folded_name(text: str) -> str:
    """Put a metric's name in lower case, but not the class in a name such as f1/Cat."""
    stem, slash, label = text.strip().partition("/")
    return stem.lower() + slash + label


def metric_name(text: str) -> str:
    try:
        return find_metric(folded_name(text)).name
    except (TypeError, ValueError) as error:
        raise click.BadParameter(printable(str(error))) from None


def _pattern(text: str) -> str:
    if text.count("*") > 1:
        raise click.BadParameter(f"{_shown(text)} may have only one *, which stands for the class.")
    return text


def output_path(text: str) -> Path:
    """Refuse a path that cannot be written now, rather than after a long read."""
    if not (path := Path(text)).parent.is_dir():
        raise click.BadParameter(f"there is no folder {str(path.parent)!r}.")
    if path.is_dir():
        raise click.BadParameter(f"{text!r} is a folder.")
    return path


def _figure_path(text: str) -> Path:
    if Path(text).suffix.lower() not in _FIGURE_SUFFIXES:
        raise click.BadParameter(f"{text!r} must end in one of {', '.join(_FIGURE_SUFFIXES)}.")
    return _path_for_pictures(text)


def _path_for_pictures(text: str) -> Path:
    with needs_extra("plot"):
        import matplotlib  # noqa: F401
    return output_path(text)


def repeated_option(*names: str, metavar: str = "COL", **settings: Any) -> Callable[[_F], _F]:
    """Declare an option of several values, of which one given twice counts once."""

    def distinct(_: click.Context, __: click.Parameter, values: Sequence[Any]) -> tuple[Any, ...]:
        return tuple(dict.fromkeys(values))

    return click.option(*names, metavar=metavar, multiple=True, callback=distinct, **settings)


_SHARED = [
    click.argument("files", nargs=-1, required=True, metavar="FILE..."),
    click.option("--score", "scores", metavar="COL", multiple=True, help="A model's scores."),
    click.option(
        "--pred", "preds", metavar="COL", multiple=True, help="A model's predicted labels."
    ),
    click.option(
        "--class-scores",
        multiple=True,
        type=_pattern,
        metavar="PATTERN",
        help="A model's score per class: columns such as 'p_*', or one column of lists.",
    ),
    single_option("--label", metavar="COL", help="The column of true labels."),
    single_option("--truth", metavar="FILE", help="Another file that has the true labels."),
    repeated_option("--id", "ids", help="Match the rows of different files by this column."),
    single_option(
        "--positive", metavar="LABEL", help="The positive class, unless it is 1, true or yes."
    ),
    repeated_option(
        "--exclude-class",
        "excluded",
        metavar="LABEL",
        help="Leave this class out of the averages. Its rows still count. Repeatable.",
    ),
    click.option("--logits", is_flag=True, help="The scores are logits."),
    single_option(
        "--threshold",
        type=number,
        metavar="X",
        help="Scores from here up are predicted positive; by default 0.5, or 0 for logits.",
    ),
    single_option("--weight", metavar="COL", help="A column of row weights."),
    single_option("--query", metavar="COL", help="Rank the rows within each value of this column."),
    single_option("--cluster", metavar="COL", help="Rows with one value here are not independent."),
    click.option("--drop-missing", is_flag=True, help="Leave out rows with a missing value."),
    click.option("--no-header", is_flag=True, help="Columns have no names: number them from 1."),
    single_option("--encoding", type=_encoding, metavar="NAME", help="Such as gb18030 or cp1252."),
    single_option(
        "--decimal",
        type=click.Choice([".", ","]),
        help="The decimal mark, where it is in doubt.",
    ),
    single_option("--sheet", metavar="NAME", help="The sheet of a workbook."),
    click.option("--json", "as_json", is_flag=True, help="Print JSON."),
    single_option(
        "--plot", type=_figure_path, metavar="FILE", help="Draw to a .png, .svg or .pdf file."
    ),
    single_option(
        "--html", type=_path_for_pictures, metavar="FILE", help="Write a page, with pictures."
    ),
    single_option(
        "--markdown", type=output_path, metavar="FILE", help="Write a summary in Markdown."
    ),
]


def shared_options(command: Callable[..., Any]) -> Callable[..., Any]:
    for decorate in reversed(_SHARED):
        command = decorate(command)
    return command


def request_of(options: dict[str, Any]) -> Request:
    """Refuse options that contradict each other, before anything is read."""
    request = Request(**options)
    if request.is_continuous:
        request = _of_numbers(request)
    for name in filter(request.by.__contains__, request.bands):
        raise click.UsageError(f"{_shown(name)} is named by both --by and --bands. Choose one.")
    if request.query is not None and (request.preds or request.class_scores):
        raise click.UsageError("--query ranks the rows by --score, and takes no other model.")
    if request.threshold is not None and request.class_scores and not request.scores:
        raise click.UsageError("--threshold cannot apply to --class-scores: the highest wins.")
    return request


def _of_numbers(request: Request) -> Request:
    """Without classes, a prediction is a number, and an option about classes has no meaning."""
    given = {
        "--class-scores": request.class_scores,
        "--exclude-class": request.excluded,
        "--logits": request.logits,
        "--threshold": request.threshold is not None,
    }
    for option in filter(given.get, given):
        raise click.UsageError(
            f"{option} cannot apply to {request.metrics[0]}, which has no classes."
        )
    if request.label is not None and not request.needs_label:
        say(f"{request.metrics[0]} needs no labels, so {quoted(request.label)} is not read.")
        request = replace(request, label=None)
    return replace(request, scores=(*request.scores, *request.preds), preds=())
