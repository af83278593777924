"""Make, add and read the table of counts by threshold."""

from tpfp._kernels.counts.calibration import (
    isotonic_ends,
    sum_pools,
    tally_bins,
    uniform_bins,
    uniform_edges,
)
from tpfp._kernels.counts.from_rows import (
    count_few_scores,
    points_in_cache,
    points_of_partition,
    sweep_weights,
)
from tpfp._kernels.counts.tables import (
    Binned,
    add_in_pairs,
    bins_of,
    coarsen,
    copy_into,
    merge,
    narrow_steps,
    points_from_steps,
    pr_rates,
    remainders,
    roc_rates,
    steps_of,
)

__all__ = [
    "Binned",
    "add_in_pairs",
    "bins_of",
    "coarsen",
    "copy_into",
    "count_few_scores",
    "isotonic_ends",
    "merge",
    "narrow_steps",
    "points_from_steps",
    "points_in_cache",
    "points_of_partition",
    "pr_rates",
    "remainders",
    "roc_rates",
    "steps_of",
    "sum_pools",
    "sweep_weights",
    "tally_bins",
    "uniform_bins",
    "uniform_edges",
]
