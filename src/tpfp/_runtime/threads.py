"""Ordinary threads for kernels that release the GIL: safe under fork and from many callers."""

import math
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from typing import TypeVar

from tpfp._runtime import sizes

T = TypeVar("T")
R = TypeVar("R")

_MAX_THREADS = 255  # the pool starts threads only as they are needed
_pool = ThreadPoolExecutor(_MAX_THREADS, "tpfp")
chosen_count: int | None = None
_this_thread = threading.local()


def _replace_pool() -> None:
    global _pool
    _pool = ThreadPoolExecutor(_MAX_THREADS, "tpfp")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_replace_pool)  # threads do not survive a fork


def thread_count() -> int:
    if chosen_count is not None:
        return chosen_count
    for variable in ("TPFP_NUM_THREADS", "OMP_NUM_THREADS"):
        outermost = os.environ.get(variable, "").partition(",")[0].strip()  # OpenMP allows "4,2"
        if outermost.isdecimal() and int(outermost) > 0:
            return int(outermost)
    return available_cpus()


def blocks(rows: int, most: int) -> list[slice]:
    """Cut `rows` into nearly equal slices of at most `most` rows."""
    if (count := -(-rows // most)) == 1:
        return [slice(0, rows)]
    return [slice(rows * i // count, rows * (i + 1) // count) for i in range(count)]


def useful_count(rows: int) -> int:
    """Return how many threads are worth using for this many rows."""
    most = rows // sizes.THREAD_ROWS
    if most <= 1 or getattr(_this_thread, "uses_all", False):  # the other threads are taken
        return 1
    return min(most, thread_count())


def share(
    worker: Callable[[Iterator[T]], R], tasks: Sequence[T], rows: int, scratch: int = 0
) -> list[R]:
    """Run `worker` once per thread, all taking tasks from one queue; return their results.

    Each worker allocates `scratch` bytes, and together they stay within two bytes a row. The caller
    works too and waits only for threads that have started, so a busy, full or shut-down pool costs
    speed and nothing else.
    """
    count = min(useful_count(rows), len(tasks), 2 * rows // (scratch or 1))
    if count <= 1:
        return [worker(iter(tasks))]
    # Tasks that run at once lie far apart, or their threads would each clear the same huge page.
    stride = -(-len(tasks) // count)
    queue = deque(task for first in range(stride) for task in tasks[first::stride])

    def next_tasks() -> Iterator[T]:
        with suppress(IndexError):
            while True:
                yield queue.popleft()

    def work() -> R:
        try:
            _this_thread.uses_all = count == thread_count()
            return worker(next_tasks())
        finally:
            _this_thread.uses_all = False
            queue.clear()  # after an error or Ctrl-C, the others stop when their task ends

    def assist(future: Future[R]) -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(work())
            except BaseException as error:
                future.set_exception(error)

    # The futures are ours, because a `submit` that fails to start a thread may still run later.
    futures: list[Future[R]] = [Future() for _ in range(count - 1)]
    with suppress(RuntimeError):  # the interpreter is exiting, or has no threads to give
        for pending in futures:
            _pool.submit(assist, pending)
    return [work(), *(pending.result() for pending in futures if not pending.cancel())]


def each(function: Callable[[T], R], tasks: Iterable[T], rows: int) -> list[R]:
    """Apply `function` to every task on the threads; results come in the tasks' order."""
    if rows < 2 * sizes.THREAD_ROWS:
        return [*map(function, tasks)]
    done = share(lambda own: {i: function(task) for i, task in own}, [*enumerate(tasks)], rows)
    results = {i: result for part in done for i, result in part.items()}
    return [results[i] for i in range(len(results))]


def stream(function: Callable[[slice], R], rows: int) -> list[R]:
    """Apply `function` to each block of a pass that only streams through memory."""
    if rows <= sizes.STREAM_ROWS // 2:
        return [function(slice(0, rows))]
    return each(function, blocks(rows, min(sizes.STREAM_ROWS, -(-rows // 2))), rows)


def available_cpus() -> int:
    """Return how many processors this process may keep busy."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min([allowed or 1, *cpu_quotas()])


@cache
def cpu_quotas(root: str = "") -> list[int]:
    """Return the limits of a container's control group and those around it, rounded up."""

    def words(path: str) -> list[str]:
        with open(path, encoding="utf-8") as file:
            return file.read().split()

    limits = []
    for folder, files in _control_groups(root):
        with suppress(OSError, ValueError):  # no such file, or "max"
            time, period = (int(word) for name in files for word in words(f"{folder}/{name}"))
            if time > 0 and period > 0:
                limits.append(math.ceil(time / period))
    return limits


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
