"""Check keyword options, and declare those that all the calls by name share."""

import inspect
import math
import sys
import textwrap
from collections.abc import Callable, Mapping
from decimal import Decimal
from functools import cache, partial
from numbers import Integral, Real
from typing import (
    Annotated,
    Any,
    Literal,
    NamedTuple,
    TypeAlias,
    TypedDict,
    TypeVar,
    cast,
    get_args,
    get_type_hints,
)

import numpy as np

from tpfp._inputs.exact import is_nan, read_scalar, shown
from tpfp._inputs.labels import read_label_list, read_pos_label
from tpfp._runtime import threads
from tpfp._runtime.arrays import Array

Task: TypeAlias = Literal["binary", "multiclass", "multilabel"]
NanPolicy: TypeAlias = Literal["raise", "omit"]
Function = TypeVar("Function", bound=Callable[..., Any])


def check_choice(name: str, value: object, choices: tuple[str | None, ...]) -> None:
    if not ((value is None or isinstance(value, str)) and value in choices):
        raise ValueError(
            f"{name} must be one of {', '.join(map(repr, choices))}; got {shown(value)}."
        )


def read_count(name: str, given: Any, least: int, most: int = sys.maxsize) -> int:
    value = read_scalar(given)
    if isinstance(value, bool) or not isinstance(value, int):
        raise TypeError(f"{name} must be a whole number; got {shown(given)}.")
    if value < least:
        raise ValueError(f"{name} must be at least {least}; got {shown(value)}.")
    if value > most:
        raise ValueError(f"{name} must be at most {most:,}; got {shown(value)}.")
    return value


def check_flag(name: str, value: object) -> None:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False; got {shown(value)}.")


def read_number(
    name: str, given: Any, low: float = -math.inf, high: float = math.inf, any_size: bool = False
) -> Any:
    """Return a Python number within [low, high], unrounded.

    It must be within float64's range too, unless it is only compared and so may be of `any_size`.
    """
    value: Any = read_scalar(given)
    if not isinstance(value, Real | Decimal):
        raise TypeError(f"{name} must be a number; got {shown(given)}.")
    if is_nan(value) or not low <= value <= high:  # type: ignore[operator]
        raise ValueError(f"{name} must be a number from {low} to {high}; got {shown(given)}.")
    if not (any_size or isinstance(value, float) or _fits_float(value)):
        raise ValueError(f"{name} must be 0 or of a size from 1e-323 to 1e308; got {shown(given)}.")
    return value


def _fits_float(value: Any) -> bool:
    try:
        rounded = float(value)
    except OverflowError:
        return False
    return bool(rounded == value or 0 < abs(rounded) < math.inf)


def read_range(name: str, given: Any) -> tuple[float, float]:
    """Return the ends of a range of rates."""
    try:
        ends = low, high = tuple(given)
    except (TypeError, ValueError):
        raise TypeError(f"{name} must be a pair such as (0, 0.1); got {shown(given)}.") from None
    low, high = (float(read_number(f"Each end of {name}", end, 0, 1)) for end in ends)
    if low >= high:
        raise ValueError(f"{name} must run from a lower to a higher rate; got {shown(given)}.")
    return low, high


def read_level(given: Any) -> float:
    level = float(read_number("level", given))
    if not 0 < level < 1:
        raise ValueError(f"level must be above 0 and below 1, such as 0.95; got {shown(given)}.")
    return level


def read_rng(given: Any) -> "np.random.Generator":
    try:
        return np.random.default_rng(given)
    except (TypeError, ValueError) as error:
        raise type(error)(
            "rng must be None, a whole number that is not negative, a SeedSequence or a "
            f"Generator; got {shown(given)}."
        ) from None


def _read_choice(name: str, given: Any, choices: tuple[str | None, ...]) -> Any:
    check_choice(name, given, choices)
    return given


def _read_flag(name: str, given: Any) -> bool:
    check_flag(name, given)
    return bool(given)


def _read_classes(name: str, given: Any) -> Array | None:
    if isinstance(read_scalar(given), Real | str | bytes):
        given = [given]
    return None if isinstance(given, list | tuple) and not given else read_label_list(given, name)


class Option(NamedTuple):
    read: Callable[[str, Any], Any]  # checks a value other than the default, given the name
    kind: str  # for the docstring, as is `about`
    about: str
    default: Any = None


class Options(TypedDict, total=False):
    """How rows are read. A function takes them as `**options: Unpack[Options]`."""

    task: Annotated[
        Task | None,
        Option(
            partial(_read_choice, choices=(*get_args(Task), None)),
            '{"binary", "multiclass", "multilabel"}, optional',
            "Needed only when both arrays have one shape of two or more dimensions.",
        ),
    ]
    logits: Annotated[
        bool | None,
        Option(
            _read_flag,
            "bool, optional",
            "Whether a sigmoid or a softmax turns the scores into probabilities. It is never "
            "guessed.",
        ),
    ]
    threshold: Annotated[
        float | None,
        Option(
            read_number,
            "float, optional",
            "Scores from here up are predicted positive. By default 0.5, or 0 for logits. Without "
            "it, an array that is not floating-point holds predicted labels.",
        ),
    ]
    labels: Annotated[
        Any,
        Option(
            lambda name, given: read_label_list(given, name),
            "array-like, optional",
            "The class of each column. By default the columns' names, or 0, 1, 2 and so on, or "
            "else the labels in `y_true`, sorted. Text also names labels that are indices.",
        ),
    ]
    pos_label: Annotated[
        Any,
        Option(
            lambda name, given: read_pos_label(given, name),
            "label, optional",
            "The positive class. Booleans, {0, 1} and {-1, 1} need none.",
        ),
    ]
    class_axis: Annotated[
        int | None,
        Option(
            partial(read_count, least=-64, most=64),
            "int, optional",
            "The axis of the classes. By default the second or the last, whichever fits.",
        ),
    ]
    ignore_index: Annotated[
        Any,
        Option(
            lambda name, given: read_pos_label(given, name),
            "label, optional",
            "Rows with this true label are absent; with several labels per row, cells are.",
        ),
    ]
    exclude_classes: Annotated[
        Any,
        Option(
            _read_classes,
            "array-like, optional",
            "Classes that are left out of every average and of `_per_class`, such as a background. "
            "Their rows still count against the others.",
        ),
    ]
    nan_policy: Annotated[
        NanPolicy,
        Option(
            partial(_read_choice, choices=get_args(NanPolicy)),
            '{"raise", "omit"}',
            "Whether a missing value is an error, or its row is left out; its cell, if multilabel.",
            default="raise",
        ),
    ]


_HINTS = get_type_hints(Options, include_extras=True)
_DECLARED: dict[str, Option] = {name: hint.__metadata__[0] for name, hint in _HINTS.items()}
DEFAULTS = cast(Options, {name: option.default for name, option in _DECLARED.items()})


def read_options(given: Mapping[str, Any]) -> Options:
    """Check the options, and fill in the defaults. The result must not be changed."""
    options: Any = DEFAULTS
    for name, value in given.items():
        if (option := _DECLARED.get(name)) is None:
            raise TypeError(
                f"Got an unexpected keyword argument {name!r}. The options for reading rows are "
                f"{', '.join(_DECLARED)}."
            )
        if value is not option.default:
            options = options | {name: option.read(name, value)}
    return cast(Options, options)


def shows_options(function: Function) -> Function:
    """Spell out `**options` in a function's signature and docstring, for `help()`."""
    signature = inspect.signature(function)
    own = [p for p in signature.parameters.values() if p.kind is not p.VAR_KEYWORD]
    shared = [
        inspect.Parameter(
            name,
            inspect.Parameter.KEYWORD_ONLY,
            default=option.default,
            annotation=_HINTS[name].__origin__,
        )
        for name, option in _DECLARED.items()
    ]
    vars(function)["__signature__"] = signature.replace(parameters=own + shared)
    return describes_options(function)


def describes_options(documented: Function) -> Function:
    """Replace the line `**options` of a docstring by a description of each option."""
    lines = []
    for line in (documented.__doc__ or "").split("\n"):
        is_placeholder = line.strip() == "**options"
        lines.append(_described(line.removesuffix("**options")) if is_placeholder else line)
    documented.__doc__ = "\n".join(lines)
    return documented


@cache
def _described(indent: str) -> str:
    lines = []
    for name, option in _DECLARED.items():
        lines.append(f"{indent}{name} : {option.kind}")
        lines += (f"{indent}    {line}" for line in textwrap.wrap(option.about, 92))
    return "\n".join(lines)


def set_num_threads(n: int | None) -> None:
    """Set the most threads that one call may use. No result depends on it.

    None restores the default: `TPFP_NUM_THREADS`, else `OMP_NUM_THREADS`, else the CPUs that the
    process may use.

    Examples
    --------
    >>> set_num_threads(1)
    >>> set_num_threads(None)
    """
    if n is not None and (isinstance(n, bool) or not isinstance(n, Integral)):
        raise TypeError(f"The number of threads must be an integer or None; got {shown(n)}.")
    if n is not None and n < 1:
        raise ValueError(f"The number of threads must be at least 1; got {n}.")
    threads.chosen_count = None if n is None else int(n)
