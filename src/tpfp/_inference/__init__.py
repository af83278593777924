"""How sure a metric is, whether one model beats another, and how both vary by group."""

from tpfp import _aliases, _exports
from tpfp._inference import gate, groups, intervals, leaderboard, tracking
from tpfp._results.gate import Gate
from tpfp._results.history import History

# `import tpfp` leaves this package out to save time, so its public names are added from here.
for _value in (
    gate.check, Gate, groups.by_group, groups.Groups, intervals.compare, intervals.Comparison,
    intervals.interval, intervals.Estimate, leaderboard.leaderboard, leaderboard.Leaderboard,
    tracking.track, History,
):  # fmt: skip
    _exports.publish("tpfp", _value.__name__, _value)
_aliases.install(__name__)
