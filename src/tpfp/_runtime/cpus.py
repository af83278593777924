"""How many processors this process may keep busy."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache


def available() -> int:
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min([allowed or 1, *quotas()])


@cache
def quotas(root: str = "") -> list[int]:
    """Return the limits of a container's control group and those around it, rounded up."""

    def words(path: str) -> list[str]:
        with open(path, encoding="utf-8") as file:
            return file.read().split()

    found = []
    for folder, files in _control_groups(root):
        with suppress(OSError, ValueError):  # no such file, or "max"
            time, period = (int(word) for name in files for word in words(f"{folder}/{name}"))
            if time > 0 and period > 0:
                found.append(math.ceil(time / period))
    return found


def _control_groups(root: str) -> Iterator[tuple[str, list[str]]]:
    """Walk up to the top, which is also where a container may find its own group mounted."""
    with suppress(OSError, ValueError), open(f"{root}/proc/self/cgroup", encoding="utf-8") as lines:
        for line in lines:
            _, controllers, path = line.rstrip("\n").split(":", 2)
            if not controllers or "cpu" in controllers.split(","):
                files = ["cpu.cfs_quota_us", "cpu.cfs_period_us"] if controllers else ["cpu.max"]
                parts = path.rstrip("/").split("/")
                for depth in range(len(parts)):
                    yield f"{root}/sys/fs/cgroup/{controllers}{'/'.join(parts[: depth + 1])}", files
