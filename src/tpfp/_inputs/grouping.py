"""Read labelled rows that have several scores, or belong to groups."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from tpfp._inputs.columns import Column, _is_missing, read_column
from tpfp._inputs.encoding import encode
from tpfp._inputs.labels import named_and_present, positions
from tpfp._inputs.options import check_choice
from tpfp._inputs.scored import flag_positives, rankable
from tpfp._inputs.table import NanPolicy, read_table
from tpfp._kernels.arrays import Array
from tpfp._kernels.rows import Rows


class Grouping(NamedTuple):
    labels: Array  # sorted
    codes: Array  # each row's index into `labels`


def read_models(
    y_true: Any,
    scores: dict[str, Any],
    groups: dict[str, Any],
    sample_weight: Any,
    pos_label: Any,
    nan_policy: NanPolicy,
) -> tuple[list[Rows], list[Grouping]]:
    """Return the same rows once per score argument, and their grouping by each group argument."""
    check_choice("nan_policy", nan_policy, ("raise", "omit"))
    labels = read_column("y_true", y_true)
    first, *others = (read_column(name, given) for name, given in scores.items())
    members = [_read_members(name, given) for name, given in groups.items()]
    others += [column for column, _ in members]
    table = read_table(labels, first, sample_weight, nan_policy, others=others)
    positive = flag_positives(table.first, pos_label, named_and_present)
    kept = iter((table.second, *table.others))
    models = [Rows(positive, rankable(name, next(kept))[0], table.weights) for name in scores]
    groupings = []
    for (_, decode), values in zip(members, kept, strict=True):
        present, codes = encode(values)
        groupings.append(Grouping(decode(present), codes))
    return models, groupings


def _read_members(name: str, given: Any) -> tuple[Column, Callable[[Array], Array]]:
    """Return a column and how to turn its values into labels: integers stand in for dates, say."""
    try:
        return read_column(name, given), lambda labels: labels
    except ValueError:
        if (stand_in := _as_integers(np.asarray(given))) is None:
            raise
    integers, missing, decode = stand_in
    return Column(name, integers, missing if missing.any() else None), decode


def _as_integers(values: Array) -> tuple[Array, Array, Callable[[Array], Array]] | None:
    if values.ndim != 1 or values.dtype.kind not in "MmO":
        return None
    if values.dtype.kind != "O":
        return values.astype(np.int64), np.isnat(values), lambda found: found.astype(values.dtype)
    try:
        present = sorted(label for label in set(values) if not _is_missing(label))
    except TypeError:  # they have no order
        return None
    labels = np.fromiter(present, object)
    codes = positions(values, labels)
    return codes, codes < 0, labels.take
