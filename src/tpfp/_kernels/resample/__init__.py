"""How a metric varies between samples of the rows."""

from tpfp._kernels.resample.rankings import rank_models

__all__ = ["rank_models"]
