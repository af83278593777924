"""How a metric varies between samples of the rows."""

from tpfp._kernels.resample.rankings import rank_models
from tpfp._kernels.resample.ranks import placements

__all__ = ["placements", "rank_models"]
