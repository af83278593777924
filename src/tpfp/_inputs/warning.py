"""What messages share: short lists of labels, and warnings from the user's own line."""

import sys
import warnings
from collections.abc import Sequence
from types import FrameType
from typing import Any

SHOWN = 8


def listed(labels: Sequence[Any]) -> str:
    more = f", ... ({len(labels):,} in all)" if len(labels) > SHOWN else ""
    return f"[{', '.join(map(repr, labels[:SHOWN]))}{more}]"


def warn(message: str, category: type[Warning]) -> None:
    """Warn from the user's line, however deep the call."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame and frame.f_globals.get("__name__", "").startswith("tpfp."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
