"""Passes over a matrix of scores, by row or by column."""

from tpfp._kernels.rows.columns import map_columns

__all__ = ["map_columns"]
