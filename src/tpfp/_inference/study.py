"""What every call here shares: its options, and the same rows once for each model."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias, get_args

import numpy as np

from tpfp._inference import defaults
from tpfp._inputs.alignment import headings_of
from tpfp._inputs.batch import Batch
from tpfp._inputs.containers import columns_in
from tpfp._inputs.grouping import Grouping
from tpfp._inputs.messages import argument
from tpfp._inputs.options import (
    Options,
    check_choice,
    read_count,
    read_level,
    read_options,
    read_rng,
)
from tpfp._inputs.reader import read_models
from tpfp._kernels.resample.influence import SortedRows
from tpfp._runtime.arrays import Array
from tpfp._table import Selection, find_metric, select

if TYPE_CHECKING:  # importing numpy.random would slow `import tpfp` down
    from numpy.random import Generator, SeedSequence

Method: TypeAlias = Literal[
    "delong", "wilson", "mcnemar", "delta", "jackknife", "sections", "bootstrap"
]
Seed: TypeAlias = "int | Generator | SeedSequence | None"


class Plan(NamedTuple):
    method: Method | None
    level: float
    n_resamples: int
    rng: Seed

    def row_draws(self) -> "Generator":
        """Return a stream unrelated to `rng`'s own, which may have made or shuffled the rows."""
        return np.random.default_rng(read_rng(self.rng).integers(2**63, size=2))


class Study(NamedTuple):
    batches: list[Batch]
    clusters: Array | None  # each row's, numbered from 0
    plan: Plan
    lines: dict[int, SortedRows]  # the sorts so far


def read_plan(method: Method | None, level: Any, n_resamples: Any, rng: Seed) -> Plan:
    check_choice("method", method, (*get_args(Method), None))
    resamples = read_count("n_resamples", n_resamples, least=2, most=10_000_000)
    return Plan(method, read_level(level), resamples, rng)


def read_metric(
    metric: str, max_fpr: Any, by_query: bool, method: Method | None
) -> tuple[Selection, Method | None]:
    """Look up one metric. With `max_fpr`, the default method is the bootstrap at any size."""
    if max_fpr is None:
        return select(find_metric(metric).name, by_query), method
    return select(defaults.with_max_fpr(metric, max_fpr), by_query), method or "bootstrap"


def read_study(
    y_true: Any,
    outputs: Mapping[str, Any],
    keys: Mapping[str, Any],
    cluster: Any,
    sample_weight: Any,
    query: Any,
    options: Options,
    plan: Plan,
) -> tuple[Study, list[Grouping]]:
    """Return the study, and its rows' grouping by each of the `keys`."""
    keys = keys if cluster is None else {**keys, "cluster": cluster}
    batches, groupings = read_models(
        y_true, outputs, keys, sample_weight, query, read_options(options)
    )
    return Study(batches, None if cluster is None else groupings.pop().codes, plan, {}), groupings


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
