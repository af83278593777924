"""An accumulator as a torchmetrics `Metric`."""

import inspect
from collections.abc import Callable, Hashable
from contextlib import suppress
from difflib import get_close_matches
from functools import partial
from operator import itemgetter
from typing import Any

import numpy as np
import torch
import torch.distributed
import torchmetrics

from tpfp._exports import never_compiled
from tpfp._inputs.exact import shown
from tpfp._inputs.messages import once_for_each_metric, warn, warn_undefined
from tpfp._inputs.reader import NoRowsError
from tpfp._results.class_counts import ClassCounts
from tpfp._streaming import saved
from tpfp._streaming.accumulators import Accumulator
from tpfp._streaming.base import Accumulating
from tpfp._streaming.metric_set import MetricSet
from tpfp._summaries import ClassValues
from tpfp._table import find_metric
from tpfp._table.registry import single_metric
from tpfp.integrations.torch._ranks import _Counts, added_up, all_reduce, gather_bytes

SET_OPTIONS = frozenset(inspect.signature(MetricSet).parameters) - {"metrics"}
KEYWORDS = ("preds", "target", "sample_weight", "query", "indexes")


class _Shared:
    """An accumulator that several metrics read. A collection calls each, and only one may act."""

    def __init__(self, accumulator: Any) -> None:
        self.accumulator = accumulator
        self.warned: set[str] = set()  # the metrics that were undefined since the last reset
        self.warned_of_steps: set[str] = set()  # and those that ever were on a single batch
        self._done: dict[str, tuple[Hashable, set[int], Any]] = {}

    def once(self, step: str, member: object, work: Callable[[], Any], on: Hashable = None) -> Any:
        """Do a step, unless another member just did it `on` the same things, and this one not."""
        last, served, value = self._done.get(step, (None, {id(member)}, None))
        if last != on or id(member) in served:
            self._done[step] = _, served, value = on, set(), work()
        served.add(id(member))
        return value

    def skip(self, step: str, member: object) -> None:
        """Note that a member will not ask for the step that was last done."""
        if step in self._done:
            self._done[step][1].add(id(member))

    def change(self, method: str, *arguments: Any, **options: Any) -> None:
        self._done.clear()
        getattr(self.accumulator, method)(*arguments, **options)

    def result(self) -> Any:
        try:
            return self.accumulator.result()
        except NoRowsError:
            warn_undefined("The metric is NaN, as it has no rows.")
            return None

    def __reduce__(self) -> tuple[Any, ...]:
        return _Shared, (self.accumulator,)


class Metric(torchmetrics.Metric):  # type: ignore[misc]
    """An accumulator for Lightning's `self.log` and for a `MetricCollection`.

    As in torchmetrics, the scores come first: `metric.update(preds, target)`. Values are tensors on
    the metric's device, in float64 where it has that, and `compute` covers every rank.

    Parameters
    ----------
    metric : str or callable
        A name from `list_metrics`, the name of a method of the accumulator's result, or a function
        of that result.
    accumulator : optional
        Any tpfp accumulator, whose options are copied. By default a `MetricSet`; but without its
        options, a function or a method of `ThresholdCounts` gets an `Accumulator()`.
    higher_is_better : bool, optional
        For `MetricTracker`. By default as in `list_metrics`.
    **options
        Those of `MetricSet`, such as `logits`, and of `torchmetrics.Metric`, such as
        `sync_on_compute` and `process_group`.
    """

    is_differentiable = False
    full_state_update = False
    _update_count: int
    _is_synced: bool
    _name: str | None = None  # which, like the next, earlier releases did not pickle
    _is_retrieval = False

    def __init__(
        self,
        metric: str | Callable[[Any], Any] = "roc_auc",
        *,
        accumulator: Any = None,
        higher_is_better: bool | None = None,
        **options: Any,
    ) -> None:
        reading = {name: options.pop(name) for name in SET_OPTIONS & {*options}}
        super().__init__(**options)
        if accumulator is None:
            binary = not reading and (callable(metric) or _is_method(Accumulator, metric))
            accumulator = _Counts() if binary else MetricSet([metric], **reading)  # type: ignore[list-item]
        elif not isinstance(accumulator, Accumulating):
            raise TypeError(f"accumulator must be one of tpfp's; got {shown(accumulator)}.")
        elif reading:
            raise ValueError(f"Pass {min(reading)} to the accumulator, as you are giving one.")
        self._measure, self._is_saved = _reader(metric, accumulator), False
        self._hold(accumulator._empty_copy())
        with suppress(ValueError, TypeError):  # the table does not have it
            found = find_metric(metric)
            self._name = found.name
            self._is_retrieval = found.is_ranked or found.name == "average_precision"
            if higher_is_better is None:
                higher_is_better = found.entry.higher_is_better
        object.__setattr__(self, "higher_is_better", higher_is_better)  # the base class refuses

    def _hold(self, accumulator: Any) -> None:
        self._shared = _Shared(accumulator)
        self.add_state("counts", torch.tensor(torch.nan, device=self.device))

    @property
    def accumulator(self) -> Any:
        """The rows so far: this rank's, or between `sync` and `unsync` those of all ranks."""
        return self._shared.accumulator

    @accumulator.setter
    def accumulator(self, accumulator: Any) -> None:
        self._shared = _Shared(accumulator)

    @property
    def counts(self) -> torch.Tensor:
        """The state as torchmetrics sees it: a tensor that carries the accumulator.

        A compute group hands it from one metric to the others. It is NaN, which equals nothing, so
        that no group forms unasked.
        """
        self._carrier.shared = self._shared
        return self._carrier

    @counts.setter
    def counts(self, carrier: torch.Tensor) -> None:
        shared = getattr(carrier, "shared", self._shared)
        if shared is not self._shared and repr(shared.accumulator) != repr(self.accumulator):
            raise ValueError(
                f"{shared.accumulator} cannot serve in the place of {self.accumulator}. Give the "
                "metrics of a compute group one accumulator, or use metric_collection."
            )
        self._carrier, self._shared = carrier, shared
        shared.skip("update", self)  # a compute group updates only its first metric

    def update(
        self,
        preds: Any,
        target: Any = None,
        sample_weight: Any = None,
        query: Any = None,
        *,
        indexes: Any = None,
    ) -> None:
        """Add a batch. A `query` needs a metric by name, or a `MetricSet`.

        As in torchmetrics, `indexes` is a query whose rows may span batches and ranks.
        """
        more = _keywords(sample_weight, query, indexes)
        if "query" in more:
            self._serve_queries()
        elif sample_weight is not None:
            self._warn_of_indexes(sample_weight)
        if indexes is not None:
            self._gather_queries()
        add = partial(self._shared.change, "update", target, _as_rows(preds, target), **more)
        self._shared.once("update", self, add, on=(id(preds), id(target)))

    def _wrap_update(self, update: Any) -> Any:
        """torchmetrics counts the updates, so the compiler would start again at each."""
        return never_compiled(super()._wrap_update(update))

    def _filter_kwargs(self, **keywords: Any) -> dict[str, Any]:
        """Someone else's collection drops the keywords that we lack, as others may take them."""
        taken: dict[str, Any] = super()._filter_kwargs(**keywords)
        for name in keywords.keys() - taken.keys():
            for meant in get_close_matches(name, KEYWORDS, n=1):
                warn(f"tpfp's Metric ignores {name!r}. Did you mean {meant!r}?", UserWarning)
        return taken

    def _warn_of_indexes(self, weights: Any) -> None:
        """The third argument of torchmetrics' retrieval metrics is `indexes`."""
        is_whole = torch.is_tensor(weights) and weights.dtype in (torch.int32, torch.int64)
        if is_whole and self._is_retrieval:
            warn(
                "The third argument is sample_weight. If these whole numbers are the rows' "
                "queries, pass them as indexes=. If they are weights, pass floats.",
                UserWarning,
            )

    def _gather_queries(self) -> None:
        own = self.accumulator
        if isinstance(own, MetricSet) and own._settings["whole_queries"] is None:
            if own._flushed() is not None:
                raise ValueError("Only some batches have indexes. Pass it with all, or with none.")
            self._shared.accumulator = own._empty_copy(whole_queries=False)

    def _serve_queries(self) -> None:
        if isinstance(self.accumulator, _Counts) and isinstance(self._measure, partial):
            if self.accumulator._flushed() is not None:
                raise ValueError("Only some batches have a query. Pass it with all, or with none.")
            self._shared.accumulator = MetricSet(self._measure.args)

    def forward(
        self,
        preds: Any,
        target: Any = None,
        sample_weight: Any = None,
        query: Any = None,
        *,
        indexes: Any = None,
    ) -> torch.Tensor:
        """Add a batch, and return the metric of that batch alone. This waits for the device."""

        def alone() -> _Shared:
            batch = _Shared(self.accumulator._empty_copy())
            batch.warned = self._shared.warned_of_steps
            more = _keywords(sample_weight, query, indexes)
            batch.change("update", target, _as_rows(preds, target), **more)
            return self._of_all_ranks(batch) if everywhere else batch

        everywhere = self.dist_sync_on_step and self.distributed_available_fn()
        ids = {"query": query, "indexes": indexes}  # which a subclass's update may not take
        self.update(preds, target, sample_weight, **{k: v for k, v in ids.items() if v is not None})
        self._forward_cache = value = self._value(self._shared.once("forward", self, alone))
        return value

    def compute(self) -> torch.Tensor:
        """Return the metric of all rows since the last `reset`; NaN if there are none."""
        return self._value(self._shared)

    def plot(self, val: Any = None, ax: Any = None) -> Any:
        """Draw a value or a list of them, as torchmetrics does. For curves, see `tpfp.plot`."""
        figure, ax = self._plot(val, ax)
        if self._name is not None:
            ax.set_ylabel(self._name)  # in the place of our class's name
        return figure, ax

    def _whole_set(self) -> MetricSet:
        """Return the rows that `compute` covers."""
        syncs = self.sync_on_compute and not self._is_synced and self.distributed_available_fn()
        whole: MetricSet = (self._of_all_ranks(self._shared) if syncs else self._shared).accumulator
        return whole

    def sync(
        self,
        dist_sync_fn: Any = None,
        process_group: Any = None,
        should_sync: bool = True,
        distributed_available: Any = None,
    ) -> None:
        """Hold the rows of every rank until `unsync`. A `dist_sync_fn` gets a tensor of bytes."""
        if should_sync and self._is_synced:
            super().sync()  # which refuses
        if should_sync and (distributed_available or self.distributed_available_fn)():
            gather = partial(self._of_all_ranks, self._shared, dist_sync_fn, process_group)
            total = self._shared.once("sync", self, gather)
            self._local, self._shared, self._is_synced = self._shared, total, True
            self._cache: Any = {}

    def unsync(self, should_unsync: bool = True) -> None:
        """Go back to this rank's rows."""
        super().unsync(should_unsync)
        if should_unsync:
            self._shared = self.__dict__.pop("_local")

    def reset(self) -> None:
        """Forget every row."""
        self.unsync(self._is_synced)
        super().reset()
        self._shared.change("reset")
        self._shared.warned.clear()

    def merge_state(self, incoming_state: Any) -> None:
        """Add the rows of another `Metric`."""
        other = getattr(incoming_state, "accumulator", incoming_state)
        self._shared.once("merge", self, partial(self._shared.change, "merge", other), on=id(other))
        self._computed, self._update_count = None, self._update_count + 1

    def persistent(self, mode: bool = False) -> None:
        """Say whether `state_dict` holds this rank's counts. As in torchmetrics, it starts off."""
        self._is_saved = mode

    def _save_to_state_dict(self, destination: Any, prefix: str, keep_vars: bool) -> None:
        if self._is_saved:
            state = self._shared.once("save", self, self.accumulator.state_dict)
            destination[f"{prefix}accumulator"] = state

    def _load_from_state_dict(self, state_dict: Any, prefix: str, *others: Any) -> None:
        if (state := state_dict.pop(f"{prefix}accumulator", None)) is not None:
            if saved.unpack(state).get("kind") == MetricSet._KIND and isinstance(
                self.accumulator, _Counts
            ):
                self._shared.change("reset")
                self._serve_queries()
            self._shared.change("load_state_dict", state)
            self._computed, self._update_count = None, 1
        super()._load_from_state_dict(state_dict, prefix, *others)

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "accumulator" in state:  # as release 0.2 pickled it
            self._hold(self.__dict__.pop("accumulator"))

    def _of_all_ranks(self, own: _Shared, gather: Any = None, group: Any = None) -> _Shared:
        gather, group = gather or self.dist_sync_fn, group or self.process_group
        if gather is None:
            total = _Shared(all_reduce(own.accumulator, group=group))
        else:
            as_bytes = partial(gather_bytes, group=group, gather=gather, device=self.device)
            total = _Shared(added_up(own.accumulator, as_bytes))
        total.warned = own.warned
        return total

    def _value(self, shared: _Shared) -> torch.Tensor:
        with once_for_each_metric(shared.warned):
            result = shared.once("result", self, shared.result)
            value = torch.nan if result is None else self._measure(result)
        dtype = torch.float32 if self.device.type == "mps" else torch.float64
        return torch.tensor(value, dtype=dtype, device=self.device)


def _is_method(accumulator: Any, name: Any) -> bool:
    return callable(getattr(accumulator._RESULT, str(name), None))


def _reader(metric: Any, accumulator: Accumulating) -> Any:
    """Return the function that takes the metric from the accumulator's result."""
    if callable(metric):
        return metric
    if isinstance(accumulator, MetricSet):
        if metric in accumulator._selection.names:
            return itemgetter(single_metric(metric).name)
        raise ValueError(
            f"metric must be a function or a name in {accumulator}; got {shown(metric)}."
        )
    if _is_method(accumulator, metric):
        return partial(_of_result, metric)
    raise ValueError(
        f"metric must be a function or name a method of {accumulator._RESULT.__name__}; "
        f"got {shown(metric)}."
    )


def _of_result(name: str, result: Any) -> Any:
    """`ClassCounts` has a method for only some metrics; the table gives the mean of any."""
    if isinstance(result, dict):
        return result[name]
    if not isinstance(result, ClassCounts) or hasattr(result, name):
        return getattr(result, name)()
    metric = find_metric(name)
    values = np.array([[metric.function(result[label]._points) for label in result.labels]])
    return metric.averaged(ClassValues(values, values, result.labels, None, "classes"), "macro")


def _as_rows(preds: Any, target: Any) -> Any:
    """A single value, such as a step's loss, is one row of a mean."""
    return preds[None] if target is None and getattr(preds, "ndim", None) == 0 else preds


def _keywords(sample_weight: Any, query: Any, indexes: Any) -> dict[str, Any]:
    if query is not None and indexes is not None:
        raise TypeError("query and indexes both give the rows' queries. Pass only one.")
    query = indexes if query is None else query
    return {"sample_weight": sample_weight} | ({} if query is None else {"query": query})
