"""Add up the accumulators of all `torch.distributed` ranks."""

import copy
import pickle
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import torch
import torch.distributed

from tpfp._inputs.batch import Convention
from tpfp._kernels.counts import add_in_pairs
from tpfp._streaming import saved
from tpfp._streaming.accumulators import Accumulator
from tpfp._streaming.base import Accumulating
from tpfp._streaming.metric_set import MetricSet

AnyAccumulator = TypeVar("AnyAccumulator", bound=Accumulating)


class _Counts(Accumulator):
    """An `Accumulator` that also takes a score per class. Its result is then a `ClassCounts`.

    Counts cannot serve queries, so at the first of those a `MetricSet` takes its place.
    """

    _CONVENTION = Convention(forms=("column", "classes"), offers_omit=False)


def all_reduce(accumulator: AnyAccumulator, *, group: Any = None) -> AnyAccumulator:
    """Return a new accumulator with the rows of every rank. All ranks of `group` must call it.

    Each gets the same result, and keeps its own accumulator as it was. A rank may have no rows.
    Without a process group this is a copy. With NCCL, call `torch.cuda.set_device` first.
    """
    if not isinstance(accumulator, Accumulating):
        raise TypeError(f"all_reduce takes a tpfp accumulator, not a {type(accumulator).__name__}.")
    if not (torch.distributed.is_available() and torch.distributed.is_initialized()):
        return copy.copy(accumulator)
    return added_up(accumulator, partial(_gather_objects, group=group))


def added_up(accumulator: AnyAccumulator, gather: Callable[[Any], list[Any]]) -> AnyAccumulator:
    """A rank that finds a bad batch takes part all the same, or the others would wait for ever."""
    try:
        own: Any = accumulator.state_dict()
    except (ValueError, TypeError) as error:
        own = error
    parts = []
    for rank, part in enumerate(gather(own)):
        if isinstance(part, Exception):
            raise type(part)(f"On rank {rank}: {part}")
        parts.append(_restored(part, accumulator))
    filled = [part for part in parts if part._flushed() is not None]
    total: AnyAccumulator = add_in_pairs(Accumulating.merge, filled or parts)
    return total


def _restored(state: Any, like: Accumulating) -> Any:
    content = saved.unpack(state)
    by_query = isinstance(like, _Counts) and content.get("kind") == MetricSet._KIND
    restored = object.__new__(MetricSet if by_query else type(like))
    restored._restore(content)
    return restored


def _gather_objects(own: Any, group: Any) -> list[Any]:
    parts = [None] * torch.distributed.get_world_size(group)
    torch.distributed.all_gather_object(parts, own, group)
    return parts


def gather_bytes(own: Any, group: Any, gather: Any, device: Any) -> list[Any]:
    data = torch.frombuffer(bytearray(pickle.dumps(own)), dtype=torch.uint8).to(device)
    return [pickle.loads(part.cpu().numpy()) for part in gather(data, group=group)]
