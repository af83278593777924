"""Order the rows within many ranked lists, and add up what stands at each place."""

from tpfp._kernels.lists.ordering import best_rows, rows_by_list
from tpfp._kernels.lists.places import discounted_sums, first_hits

__all__ = ["best_rows", "discounted_sums", "first_hits", "rows_by_list"]
