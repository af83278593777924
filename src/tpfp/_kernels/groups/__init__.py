"""Bring each group's rows together, and measure every group in one pass."""

from tpfp._kernels.groups.areas import areas_by_group

__all__ = ["areas_by_group"]
