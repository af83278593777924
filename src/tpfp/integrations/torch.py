"""Accumulators across `torch.distributed` ranks, and as a metric for Lightning and torchmetrics."""

import copy
from collections.abc import Callable
from operator import methodcaller
from typing import Any, TypeVar

from tpfp._counts.undefined import warn_undefined
from tpfp._inputs.extras import needs_extra
from tpfp._inputs.table import NoRowsError
from tpfp._kernels.counts import add_in_pairs
from tpfp._streaming.binary import Accumulator
from tpfp._streaming.contract import Accumulating

with needs_extra("torch"):
    import torch
    import torch.distributed
    import torchmetrics

__all__ = ["Metric", "all_reduce"]

Kind = TypeVar("Kind", bound=Accumulating)


def all_reduce(accumulator: Kind, *, group: Any = None) -> Kind:
    """Return a new accumulator with the rows of every rank. All ranks of `group` must call it.

    Each gets the same result, and keeps its own accumulator as it was. A rank may have no rows.
    Without a process group this is a copy. With NCCL, call `torch.cuda.set_device` first.
    """
    if not isinstance(accumulator, Accumulating):
        raise TypeError(f"all_reduce takes a tpfp accumulator, not a {type(accumulator).__name__}.")
    if not (torch.distributed.is_available() and torch.distributed.is_initialized()):
        return copy.copy(accumulator)
    parts: list[Any] = [None] * torch.distributed.get_world_size(group)
    torch.distributed.all_gather_object(parts, accumulator, group)
    total: Kind = add_in_pairs(Accumulating.merge, parts)
    return total


class Metric(torchmetrics.Metric):  # type: ignore[misc]
    """An accumulator for Lightning's `self.log` and for a `MetricCollection`.

    As in torchmetrics, the scores come first: `metric.update(preds, target)`. Values are float64
    tensors on the CPU, and `compute` covers every rank.

    Parameters
    ----------
    metric : str or callable
        The name of a method of the accumulator's result, or a function of that result.
    accumulator : optional
        Any tpfp accumulator, whose options are copied. By default `Accumulator()`.
    higher_is_better : bool, optional
        For `MetricTracker`. By default true for the areas.
    **options
        Passed to `torchmetrics.Metric`, such as `sync_on_compute` and `process_group`.
    """

    is_differentiable = False
    full_state_update = False
    _update_count: int

    def __init__(
        self,
        metric: str | Callable[[Any], Any] = "roc_auc",
        *,
        accumulator: Any = None,
        higher_is_better: bool | None = None,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        accumulator = Accumulator() if accumulator is None else accumulator
        if not isinstance(accumulator, Accumulating):
            raise TypeError(f"accumulator must be one of tpfp's; got {accumulator!r}.")
        if not (callable(metric) or callable(getattr(accumulator._RESULT, str(metric), None))):
            raise ValueError(
                f"metric must be a function or name a method of {accumulator._RESULT.__name__}; "
                f"got {metric!r}."
            )
        self.accumulator: Any = accumulator._empty_copy()
        self._measure = methodcaller(metric) if isinstance(metric, str) else metric
        self._is_saved = False
        if higher_is_better is None and metric in ("roc_auc", "average_precision", "pr_auc"):
            higher_is_better = True
        object.__setattr__(self, "higher_is_better", higher_is_better)  # the base class refuses

    def update(self, preds: Any, target: Any, sample_weight: Any = None) -> None:
        """Add a batch."""
        self.accumulator.update(target, preds, sample_weight=sample_weight)

    def forward(self, preds: Any, target: Any, sample_weight: Any = None) -> torch.Tensor:
        """Add a batch, and return the metric of that batch alone."""
        batch = self.accumulator._empty_copy()
        batch.update(target, preds, sample_weight=sample_weight)
        self.update(preds, target, sample_weight)
        self._forward_cache = value = self._value(batch, self.dist_sync_on_step)
        return value

    def compute(self) -> torch.Tensor:
        """Return the metric of all rows since the last `reset`; NaN if there are none."""
        return self._value(self.accumulator, self.sync_on_compute)

    def reset(self) -> None:
        """Forget every row."""
        super().reset()
        self.accumulator.reset()

    def merge_state(self, incoming_state: Any) -> None:
        """Add the rows of another `Metric`."""
        self.accumulator.merge(getattr(incoming_state, "accumulator", incoming_state))
        self._computed, self._update_count = None, self._update_count + 1

    def persistent(self, mode: bool = False) -> None:
        """Say whether `state_dict` holds this rank's counts. As in torchmetrics, it starts off."""
        self._is_saved = mode

    def _save_to_state_dict(self, destination: Any, prefix: str, keep_vars: bool) -> None:
        if self._is_saved:
            destination[f"{prefix}accumulator"] = self.accumulator.state_dict()

    def _load_from_state_dict(self, state_dict: Any, prefix: str, *others: Any) -> None:
        if (state := state_dict.pop(f"{prefix}accumulator", None)) is not None:
            self.accumulator.load_state_dict(state)
            self._computed, self._update_count = None, 1
        super()._load_from_state_dict(state_dict, prefix, *others)

    def _value(self, accumulator: Any, everywhere: bool) -> torch.Tensor:
        if everywhere and self.distributed_available_fn():
            accumulator = all_reduce(accumulator, group=self.process_group)
        try:
            result = accumulator.result()
        except NoRowsError:
            warn_undefined("The metric is NaN, as it has no rows.")
            return torch.tensor(torch.nan, dtype=torch.float64)
        return torch.tensor(self._measure(result), dtype=torch.float64)
