"""Make, add and read the table of counts by threshold."""

from tpfp._kernels.counts.calibration import (
    isotonic_ends,
    sum_pools,
    tally_bins,
    uniform_bins,
    uniform_edges,
)
from tpfp._kernels.counts.coarse import Binned, bins_of, coarsen
from tpfp._kernels.counts.curves import copy_into, pr_rates, roc_rates
from tpfp._kernels.counts.few_scores import count_few_scores
from tpfp._kernels.counts.merging import add_in_pairs, merge
from tpfp._kernels.counts.points import points_in_cache, points_of_partition
from tpfp._kernels.counts.steps import narrow_steps, points_from_steps, remainders, steps_of
from tpfp._kernels.counts.sweep import sweep_weights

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
