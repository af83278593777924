"""How a metric varies between samples of the rows."""

from tpfp._kernels.resample.bootstrap import rank_models
from tpfp._kernels.sort import placements

__all__ = ["placements", "rank_models"]
