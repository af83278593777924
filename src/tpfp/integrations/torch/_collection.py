"""A torchmetrics `MetricCollection` whose metrics share one `MetricSet`."""

import inspect
from collections.abc import Callable, Iterable
from typing import Any

import torchmetrics

from tpfp._inputs.batch import Form
from tpfp._results.class_counts import ClassCounts
from tpfp._results.confusion_matrix import ConfusionMatrix
from tpfp._results.threshold_counts import ThresholdCounts
from tpfp._streaming.metric_set import MetricSet
from tpfp._table.selection import Classes
from tpfp.integrations.torch._metric import KEYWORDS, SET_OPTIONS, Metric, _Shared


class _Collection(torchmetrics.MetricCollection):  # type: ignore[misc]
    """What `metric_collection` returns. It refuses the keywords that its base class would drop."""

    def update(self, *arguments: Any, **keywords: Any) -> None:
        """Add a batch, as in `Metric.update`."""
        self._require_known(keywords)
        super().update(*arguments, **keywords)

    def forward(self, *arguments: Any, **keywords: Any) -> Any:
        """Add a batch, and return the metrics of that batch alone."""
        self._require_known(keywords)
        return super().forward(*arguments, **keywords)

    def confusion(self) -> ConfusionMatrix:
        """Return the matrix of every rank's rows, given `keep=["confusion"]`. All must call it."""
        return self._whole_set().confusion()

    def counts(self) -> ThresholdCounts | ClassCounts:
        """Return the counts of every rank's rows, given `keep=["counts"]`. All must call it."""
        return self._whole_set().counts()

    def _whole_set(self) -> MetricSet:
        members = self.values(copy_state=False)
        return next(member for member in members if isinstance(member, Metric))._whole_set()

    def _require_known(self, keywords: dict[str, Any]) -> None:
        for name in keywords.keys() - {*KEYWORDS}:
            others = (m for m in self.values(copy_state=False) if not isinstance(m, Metric))
            if not any(_takes(member.update, name) for member in others):
                raise TypeError(
                    f"Got an unexpected keyword argument {name!r}. A batch has "
                    f"{', '.join(KEYWORDS)}."
                )


def _takes(function: Callable[..., Any], keyword: str) -> bool:
    parameters = inspect.signature(function).parameters.values()
    return any(one.name == keyword or one.kind is one.VAR_KEYWORD for one in parameters)


def metric_collection(
    metrics: str | Iterable[str],
    *,
    prefix: str | None = None,
    postfix: str | None = None,
    **options: Any,
) -> torchmetrics.MetricCollection:
    """Return a `MetricCollection` whose metrics share one `MetricSet`, for `self.log_dict`.

    Given `keep`, it also has `confusion()` and `counts()`, which cover every rank.

    Parameters
    ----------
    metrics : str or list of str
        Names from `list_metrics`. In the keys a dot becomes "_", as torch allows none there. A
        name that ends in `_per_class` needs `labels`.
    prefix, postfix : str, optional
        Put around each key.
    **options
        Those of `MetricSet`, such as `logits`, and of `torchmetrics.Metric`.
    """
    reading = {name: options.pop(name) for name in SET_OPTIONS & {*options}}
    names = _expanded(MetricSet(metrics, **reading))
    shared, members = _Shared(MetricSet(names, **reading)), dict[str, Metric]()
    for name in names:
        if (key := name.replace(".", "_")) in members:
            raise ValueError(f"Two metrics would have the key {key!r}, as torch allows no dot.")
        members[key] = Metric(name, accumulator=MetricSet(name), **options)
        members[key]._shared = shared
    # A compute group would copy the state for every metric whenever one is looked up.
    return _Collection(members, prefix=prefix, postfix=postfix, compute_groups=False)


def _expanded(metrics: MetricSet) -> list[str]:
    """A collection has its keys before any batch, so only `labels` can name the classes."""
    selection, options = metrics._selection, metrics._options
    if options["labels"] is not None:
        form: Form = "labels" if options["task"] == "multilabel" else "classes"
        classes = Classes(options["labels"].tolist(), form, False, options)
        if options["task"] == "binary":
            classes = classes._replace(form="column")
        return selection.expanded(classes).names
    for metric in selection.metrics:
        if metric.average == "per_class":
            raise ValueError(
                f"{metric.name} gives a key for each class, and a collection needs its keys from "
                "the start. Pass labels, such as labels=range(10) or the classes' names."
            )
    return selection.names
