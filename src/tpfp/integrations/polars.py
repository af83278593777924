"""Any metric as a Polars expression."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, Unpack

import numpy as np

from tpfp._inputs.messages import needs_extra, spelling, warn_undefined
from tpfp._inputs.options import Options, read_options, shows_options
from tpfp._inputs.reader import MEASURE, NoRowsError
from tpfp._runtime.arrays import Array
from tpfp._streaming.passes import read_grouped
from tpfp._table import select
from tpfp._table.registry import single_metric

with needs_extra("polars"):
    import polars as pl

__all__ = ["measure"]


@shows_options
def measure(
    y_true: str | pl.Expr | None,
    y_score: str | pl.Expr,
    metrics: str | Iterable[str],
    *,
    sample_weight: str | pl.Expr | None = None,
    query: str | pl.Expr | None = None,
    **options: Unpack[Options],
) -> pl.Expr:
    """Return an expression for `select`, `group_by().agg()` or `over`, eager or lazy.

    All the groups are measured in one call.

    Parameters
    ----------
    y_true, y_score : str or expression
        As for `tpfp.measure`. Class scores and several labels per row are a list, an array or a
        struct. The fields of a struct may be named after the classes.
    metrics : str or list of str
        One name gives a column of that name. A list gives the struct "metrics", and its metrics
        share their checks and their sort.
    sample_weight, query : str or expression, optional
        As for `tpfp.measure`.
    **options

    Examples
    --------
    >>> frame = pl.DataFrame({"y": [1, 0, 0, 1], "p": [0.9, 0.2, 0.7, 0.6], "shop": [*"aabb"]})
    >>> frame.group_by("shop").agg(measure("y", "p", "roc_auc")).sort("shop").rows()
    [('a', 1.0), ('b', 0.0)]
    """
    names = [single_metric(name).name for name in select(metrics).names]
    given = {"y_true": y_true, "y_score": y_score, "sample_weight": sample_weight, "query": query}
    columns = {name: _expression(name, own) for name, own in given.items() if own is not None}
    spelt = {name: f"the column {own!r}" for name, own in given.items() if isinstance(own, str)}
    function = partial(_of_groups, names, [*columns], spelt, read_options(options))
    # Each group becomes one list, so a function of whole columns sees all groups at once.
    values = pl.map_batches(
        [column.implode() for column in columns.values()],
        function,
        return_dtype=pl.Struct(dict.fromkeys(names, pl.Float64)),
        is_elementwise=True,
    )
    if isinstance(metrics, str):
        return values.struct[0].alias(metrics)
    return values.alias("metrics")


def _expression(name: str, column: Any) -> pl.Expr:
    if not isinstance(column, str | pl.Expr):
        raise TypeError(
            f"{name} must be a column's name or an expression, not a {type(column).__name__}. "
            "For series and arrays, call tpfp.measure."
        )
    return pl.col(column) if isinstance(column, str) else column


def _of_groups(
    names: list[str],
    arguments: list[str],
    spelt: dict[str, str],
    options: Options,
    lists: Sequence[pl.Series],
) -> pl.Series:
    lengths, *others = (own.list.len().fill_null(0).to_numpy() for own in lists)
    if not all(np.array_equal(lengths, own) for own in others):
        raise ValueError(f"{', '.join(arguments)} must have the same rows. Filter all alike.")
    values = np.full((len(names), len(lengths)), math.nan)
    selection = select(names, "query" in arguments)
    with spelling(spelt):
        columns = {
            name: _readable(spelt.get(name, name), own.filter(lengths > 0).explode())
            for name, own in zip(arguments, lists, strict=True)
        }
        codes = np.arange(len(lengths)).repeat(lengths) if len(lengths) > 1 else None
        rows = columns.get("y_true"), columns["y_score"], columns.get("sample_weight")
        with suppress(NoRowsError):  # a filter may leave none
            batch = read_grouped(*rows, columns.get("query"), codes, options, MEASURE)
            present = slice(None) if batch.groups is None else batch.groups.labels
            values[:, present] = selection.for_rows([batch]).measure(batch, batch.groups)
        for metric, lost in zip(selection.metrics, np.isnan(values).sum(axis=1), strict=True):
            if lost:
                where = f" in {lost:,} of {len(lengths):,} groups" * (len(lengths) > 1)
                warn_undefined(f"{metric.name} is undefined{where}, so it is NaN: {metric.cause}.")
    return pl.DataFrame(dict(zip(names, values, strict=True))).to_struct()


def _readable(name: str, column: pl.Series) -> pl.Series | pl.DataFrame | Array:
    if column.dtype == pl.Struct:
        return column.struct.unnest()
    if column.dtype == pl.List:
        if len(widths := column.list.len().drop_nulls().unique().sort()) > 1:
            raise ValueError(
                f"The lists in {name} must have one length, but some have {widths[0]} values and "
                f"others {widths[-1]}."
            )
        column = column.list.to_array(widths[0] if len(widths) else 1)
    return column.to_numpy() if column.dtype == pl.Array else column
