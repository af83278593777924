"""Bring each group's rows together, and measure every group in one pass."""

from tpfp._kernels.groups.areas import GroupAreas, areas_by_group

__all__ = ["GroupAreas", "areas_by_group"]
