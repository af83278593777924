"""Where the true item stands, for rows that are each a ranked list with one relevant item."""

from typing import Any, NamedTuple

import numpy as np

from tpfp._inputs.labels import encode
from tpfp._kernels.labels import sum_by
from tpfp._runtime.arrays import Array
from tpfp._summaries.aggregator import require_addable
from tpfp._summaries.stored import require, stored_array, stored_fields

_MOST_ITEMS = 1 << 31


class Positions(NamedTuple):
    """The rows of each group at each distinct position."""

    groups: int
    codes: Array  # each position's group
    ahead: Array  # the items that score higher than the true one
    tied: Array  # those with its score, itself included; 0 if it is in no place that counts
    rows: Array  # or their weight

    def pooled(self) -> "Positions":
        """Add up the positions that repeat."""
        pairs, codes = encode(self.ahead * _MOST_ITEMS + self.tied)
        cells, codes = encode(self.codes * len(pairs) + codes)
        ahead, tied = np.divmod(pairs[cells % len(pairs)], _MOST_ITEMS)
        rows = sum_by(codes, self.rows, len(cells))
        return Positions(self.groups, cells // len(pairs), ahead, tied, rows)

    def joined(self, other: "Positions") -> "Positions":
        require_addable(self.rows, other.rows)
        return Positions(self.groups, *map(np.append, self[1:], other[1:])).pooled()

    @classmethod
    def decode(cls, saved: Any) -> "Positions":
        columns = stored_fields(saved, 3)
        ahead, tied, rows = (stored_array(column, (len(columns[0]),)) for column in columns)
        whole = ahead.dtype == tied.dtype == np.int64
        require(whole and rows.any() and (ahead + tied).max() < _MOST_ITEMS, "a rank is impossible")
        return cls(1, np.zeros(len(rows), np.int64), ahead, tied, rows)
