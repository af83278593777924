"""The options that `interval`, `compare`, `leaderboard`, `by_group` and `check` share."""

from __future__ import annotations

import inspect
import textwrap
from collections.abc import Mapping
from functools import cache, partial
from typing import (
    TYPE_CHECKING,
    Any,
    Literal,
    NamedTuple,
    TypeAlias,
    get_args,
)

import numpy as np
from numpy.typing import ArrayLike

from tpfp._inputs.options import (
    Function,
    Option,
    Options,
    check_choice,
    read_count,
    read_level,
    read_rng,
    shows_options,
)

if TYPE_CHECKING:  # importing numpy.random would slow `import tpfp` down
    from numpy.random import Generator, SeedSequence

Method: TypeAlias = Literal[
    "delong", "wilson", "mcnemar", "delta", "jackknife", "sections", "bootstrap"
]
_FEWEST_RESAMPLES = 30
_MOST_RESAMPLES = 1000
_ROWS_DRAWN = 3_000_000  # in all resamples together


def _read_method(name: str, given: Any) -> Any:
    check_choice(name, given, (*get_args(Method), None))
    return given


def _unchecked(_: str, given: Any) -> Any:
    """The reader checks a column, and NumPy a seed when it is first used."""
    return given


_DECLARED = {
    "method": Option(
        _read_method,
        '{"delong", "wilson", "delta", "jackknife", "sections", "bootstrap"}, optional',
        'By default one that suits the metric and the rows. "bootstrap" serves all.',
    ),
    "n_resamples": Option(
        partial(read_count, least=2, most=10_000_000),
        "int, optional",
        "For the bootstrap.",
    ),
    "cluster": Option(
        _unchecked,
        "array-like, optional",
        "Labels, such as users or patients, whose rows are not independent. Whole clusters are "
        "then the units that vary, as whole queries are with `query`.",
    ),
    "rng": Option(
        _unchecked,
        "int, Generator or SeedSequence, optional",
        "Makes the methods that draw repeatable, on any number of threads. A call that names "
        "none of `method`, `n_resamples` and `rng` is repeatable too, and takes the quickest "
        "method that holds its level.",
    ),
    "sample_weight": Option(
        _unchecked,
        "array-like, optional",
        "How much each row matters. A row is one observation, however heavy it is.",
    ),
    "query": Option(_unchecked, "array-like, optional", "As for `measure`."),
}


class InferenceOptions(Options, total=False):
    """A function takes them as `**options: Unpack[InferenceOptions]`."""

    method: Method | None
    n_resamples: int | None
    cluster: ArrayLike | None
    rng: int | Generator | SeedSequence | None
    sample_weight: ArrayLike | None
    query: ArrayLike | None


class Settings(NamedTuple):
    """The checked options that steer the methods."""

    level: float
    method: Method | None
    n_resamples: int | None  # None leaves the number, and the choice of method, to us
    rng: Any
    rows_drawn: int = _ROWS_DRAWN  # by an automatic call

    @property
    def automatic(self) -> bool:
        """Whether the call named none of `method`, `n_resamples` and `rng`."""
        return self.n_resamples is None

    def generator(self) -> Generator:
        """Return a stream unrelated to `rng`'s own, which may have made or shuffled the rows."""
        return np.random.default_rng(read_rng(self.rng).integers(2**63, size=2))


def read_settings(
    level: Any, given: Mapping[str, Any], n_resamples: int = 2000, rng: int | None = None
) -> Settings:
    """`n_resamples` and `rng` are the defaults of a call that names one of the three."""
    named = {
        name: _DECLARED[name].read(name, given[name])
        for name in ("method", "n_resamples", "rng")
        if given.get(name) is not None
    }
    if not named:
        return Settings(read_level(level), None, None, 0)
    resamples = named.get("n_resamples", n_resamples)
    return Settings(read_level(level), named.get("method"), resamples, given.get("rng", rng))


def for_the_reader(given: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in given.items() if name not in _DECLARED}


def default_resamples(rows: int, rows_drawn: int = _ROWS_DRAWN) -> int:
    """Return how many an automatic call draws. It needs only their spread, which few can show."""
    return min(max(rows_drawn // rows, _FEWEST_RESAMPLES), _MOST_RESAMPLES)


def shows_inference_options(function: Function) -> Function:
    """Do what `shows_options` does, with these options ahead of those for reading."""
    signature = inspect.signature(function)
    *own, rest = signature.parameters.values()
    hints = InferenceOptions.__annotations__
    shared = [
        inspect.Parameter(
            name, rest.KEYWORD_ONLY, default=None, annotation=hints[name].__forward_arg__
        )
        for name in _DECLARED
    ]
    vars(function)["__signature__"] = signature.replace(parameters=[*own, *shared, rest])
    if function.__doc__:
        before, placeholder, after = function.__doc__.partition("**options")
        indent = before.rpartition("\n")[2]
        function.__doc__ = before + f"\n{indent}".join([*_descriptions(), placeholder]) + after
    return shows_options(function)


@cache
def _descriptions() -> list[str]:
    lines = []
    for name, option in _DECLARED.items():
        lines.append(f"{name} : {option.kind}")
        lines += (f"    {line}" for line in textwrap.wrap(option.about, 92))
    return lines
