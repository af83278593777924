"""`track`: `series` measures each period, `losses` follows a series, and `alerts` joins them."""

from tpfp._inference.tracking.call import track

__all__ = ["track"]
