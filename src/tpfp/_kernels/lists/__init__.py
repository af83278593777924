"""Order the rows within many ranked lists, and add up what stands at each place."""

from tpfp._kernels.lists.coverage import coverages
from tpfp._kernels.lists.ordering import best_rows, gathered, rows_by_list
from tpfp._kernels.lists.places import discounted_sums, first_hits, misordered_shares, totals_before

__all__ = [
    "best_rows",
    "coverages",
    "discounted_sums",
    "first_hits",
    "gathered",
    "misordered_shares",
    "rows_by_list",
    "totals_before",
]
