"""Draw results with Matplotlib. It needs the extra `tpfp[plot]`."""

from tpfp import _exports
from tpfp._inputs.messages import needs_extra

with needs_extra("plot"):
    from tpfp.plot._calibration import calibration
    from tpfp.plot._chart import _ThinnedLine  # noqa: F401
    from tpfp.plot._curves import gains, precision_recall, roc
    from tpfp.plot._history import history
    from tpfp.plot._intervals import groups, leaderboard
    from tpfp.plot._matrix import confusion
    from tpfp.plot._thresholds import _TicksUpToOne, thresholds  # noqa: F401

__all__ = [
    "calibration",
    "confusion",
    "gains",
    "groups",
    "history",
    "leaderboard",
    "precision_recall",
    "roc",
    "thresholds",
]

# A pickled figure names the last two.
_exports.export(__name__, [*__all__, "_ThinnedLine", "_TicksUpToOne"])
