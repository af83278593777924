"""Ordinary threads for kernels that release the GIL: safe under fork and from many callers."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import TypeVar

from tpfp._runtime import cpus, sizes

Task = TypeVar("Task")
Result = TypeVar("Result")

_MAX_HELPERS = 255  # the pool starts threads only as they are needed
_pool = ThreadPoolExecutor(_MAX_HELPERS, "tpfp")
chosen_count: int | None = None
_this_thread = threading.local()


def _replace_pool() -> None:
    global _pool
    _pool = ThreadPoolExecutor(_MAX_HELPERS, "tpfp")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_replace_pool)  # threads do not survive a fork


def thread_count() -> int:
    if chosen_count is not None:
        return chosen_count
    for variable in ("TPFP_NUM_THREADS", "OMP_NUM_THREADS"):
        outermost = os.environ.get(variable, "").partition(",")[0].strip()  # OpenMP allows "4,2"
        if outermost.isdecimal() and int(outermost) > 0:
            return int(outermost)
    return cpus.available()


def blocks(rows: int, most: int) -> list[slice]:
    """Cut `rows` into nearly equal slices of at most `most` rows."""
    count = -(-rows // most)
    return [slice(rows * i // count, rows * (i + 1) // count) for i in range(count)]


def useful_count(rows: int) -> int:
    most = rows // sizes.THREAD_ROWS
    if most <= 1 or getattr(_this_thread, "shares", False):  # the other threads are taken
        return 1
    return min(most, thread_count())


def share(
    worker: Callable[[Iterator[Task]], Result], tasks: Sequence[Task], rows: int, scratch: int = 0
) -> list[Result]:
    """Run `worker` once per thread, all drawing from the same tasks; return their results.

    A worker allocates `scratch` bytes, and together they stay within two bytes a row. The caller
    works too and waits only for helpers that have started, so a busy, full or shut-down pool
    costs speed and nothing else.
    """
    count = min(useful_count(rows), len(tasks), 2 * rows // (scratch or 1))
    if count <= 1:
        return [worker(iter(tasks))]
    # Tasks that run at once lie far apart, or their threads would each clear the same huge page.
    apart = -(-len(tasks) // count)
    queue = deque(task for first in range(apart) for task in tasks[first::apart])

    def draw() -> Iterator[Task]:
        with suppress(IndexError):
            while True:
                yield queue.popleft()

    def work() -> Result:
        try:
            _this_thread.shares = count == thread_count()
            return worker(draw())
        finally:
            _this_thread.shares = False
            queue.clear()  # after an error or Ctrl-C, the others stop when their task ends

    def assist(future: Future[Result]) -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(work())
            except BaseException as error:
                future.set_exception(error)

    # The futures are ours, because a `submit` that fails to start a thread may still run later.
    helpers: list[Future[Result]] = [Future() for _ in range(count - 1)]
    with suppress(RuntimeError):  # the interpreter is exiting, or has no threads to give
        for helper in helpers:
            _pool.submit(assist, helper)
    return [work(), *(helper.result() for helper in helpers if not helper.cancel())]


def each(function: Callable[[Task], Result], tasks: Iterable[Task], rows: int) -> list[Result]:
    """Apply `function` to every task on the threads; results come in the tasks' order."""
    done = share(lambda drawn: {i: function(task) for i, task in drawn}, [*enumerate(tasks)], rows)
    results = {i: result for part in done for i, result in part.items()}
    return [results[i] for i in range(len(results))]


def stream(function: Callable[[slice], Result], rows: int) -> list[Result]:
    """Apply `function` to each block of a pass that only streams through memory."""
    if rows <= sizes.STREAM_ROWS:
        return [function(slice(0, rows))]
    return each(function, blocks(rows, sizes.STREAM_ROWS), rows)
