"""Draw results with Matplotlib. It needs the extra `tpfp[plot]`."""

from tpfp._inputs.extras import needs_extra

with needs_extra("plot"):
    from tpfp.plot._curves import calibration, gains, precision_recall, roc
    from tpfp.plot._intervals import groups, leaderboard
    from tpfp.plot._matrix import confusion
    from tpfp.plot._thresholds import thresholds

__all__ = [
    "calibration",
    "confusion",
    "gains",
    "groups",
    "leaderboard",
    "precision_recall",
    "roc",
    "thresholds",
]
