"""Exact metrics of Spark frames, classic or through Spark Connect.

A column is given by its name or as an expression. A score is a number, an array or MLlib's vector.
The workers need tpfp installed.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any, Unpack

from tpfp._inference.defaults import AREAS
from tpfp._inputs.messages import needs_extra, spelling
from tpfp._inputs.options import Options, read_options, shows_options
from tpfp._metrics.named import one_or_all
from tpfp._results.threshold_counts import ThresholdCounts
from tpfp._streaming.accumulators import Accumulator
from tpfp._streaming.metric_set import MetricSet
from tpfp._table import select
from tpfp._table.registry import single_metric

with needs_extra("spark"):
    from pyspark.ml import evaluation
    from pyspark.ml.param import Param, Params, TypeConverters
    from pyspark.ml.param.shared import HasLabelCol, HasWeightCol
    from pyspark.ml.util import DefaultParamsReadable, DefaultParamsWritable

    from tpfp.integrations._spark.frames import Rows, job_for
    from tpfp.integrations._spark.groups import measure_groups

__all__ = ["Evaluator", "by_group", "evaluate", "measure"]


@shows_options
def measure(
    frame: Any,
    y_true: Any,
    y_score: Any,
    metrics: str | Iterable[str],
    *,
    sample_weight: Any = None,
    query: Any = None,
    max_thresholds: int | None = None,
    **options: Unpack[Options],
) -> Any:
    """Return what `tpfp.measure` would: a float for one name, or a dict for a list.

    A metric of the scores' order reads the frame twice, and moves no rows. Persist a frame that is
    costly to compute.

    Parameters
    ----------
    frame : pyspark.sql.DataFrame
    y_true, y_score, sample_weight, query : str or Column
        As for `tpfp.measure`. With `query`, each query's rows are first brought together.
    metrics : str or list of str
        Names from `tpfp.list_metrics`.
    max_thresholds : int, optional
        Pools close scores as `tpfp.Accumulator` does, and reads the frame once.
    **options

    Raises
    ------
    ValueError, TypeError
        As `tpfp.measure` does; if the rows change between the readings; or if the rarer class has
        more than 15 million distinct scores.
    """
    job = job_for(metrics, max_thresholds=max_thresholds, **_checked(options))
    given = {"y_true": y_true, "y_score": y_score, "sample_weight": sample_weight, "query": query}
    rows = Rows.of(frame, given)
    with spelling(rows.names):
        return one_or_all(metrics, job.run(rows.read_pass).result())


@shows_options
def by_group(
    frame: Any,
    y_true: Any,
    y_score: Any,
    group: str | Sequence[str],
    *,
    metrics: str | Iterable[str] | None = None,
    sample_weight: Any = None,
    query: Any = None,
    **options: Unpack[Options],
) -> Any:
    """Return a Spark frame with a row for each group, in no order.

    Its columns are the keys, "rows", any "positives", and each metric; NaN where undefined. The
    rows are checked at once, and groups of over two million rows are measured at once. The others
    are measured when the result is used.

    Parameters
    ----------
    frame, y_true, y_score, sample_weight, query
        As for `measure`.
    group : str or list of str
        The names of the columns whose combinations are the groups.
    metrics : str or list of str, optional
        By default the ROC AUC and average precision.
    **options
    """
    names = select(AREAS if metrics is None else metrics).names
    keys = [*group] if isinstance(group, list | tuple) else [group]
    if not keys or not all(isinstance(key, str) for key in keys):
        raise TypeError("group must be the name of a column, or a list of such names.")
    if clashes := sorted({"rows", "positives", *names}.intersection(keys)):
        raise ValueError(f"The result has a column {clashes[0]!r} of its own. Rename that key.")
    aliases = {f"key_{place}": key for place, key in enumerate(keys)}
    given = {"y_true": y_true, "y_score": y_score, "sample_weight": sample_weight, "query": query}
    rows = Rows.of(frame, given | aliases)
    rows.names["group"] = f"the key {' or '.join(map(repr, keys))}"
    found = measure_groups(rows, [*aliases], names, _checked(options))
    return found.toDF(*keys, *found.columns[len(keys) :])


def evaluate(
    frame: Any,
    y_true: Any,
    y_score: Any,
    *,
    sample_weight: Any = None,
    pos_label: Any = None,
    max_thresholds: int | None = None,
) -> ThresholdCounts:
    """Return what `tpfp.evaluate` would, for curves and thresholds.

    The result has every distinct score, so it must fit in the driver's memory, unless
    `max_thresholds` bounds it. `roc_auc_bounds` then encloses the exact area.
    """
    (start := partial(Accumulator, pos_label=pos_label, max_thresholds=max_thresholds))()
    rows = Rows.of(frame, {"y_true": y_true, "y_score": y_score, "sample_weight": sample_weight})
    if rows.frame.schema["y_score"].dataType.typeName() == "array":
        raise ValueError(
            "evaluate takes one score per row. Of a vector, pass the positive class's, as in "
            "pyspark.ml.functions.vector_to_array(frame.probability)[1]."
        )
    counts: ThresholdCounts = rows.read(start).result()
    return counts


def _param(name: str, about: str) -> Any:
    return Param(Params._dummy(), name, about, TypeConverters.toString)


class Evaluator(
    evaluation.Evaluator,  # type: ignore[misc]
    HasLabelCol,  # type: ignore[misc]
    HasWeightCol,  # type: ignore[misc]
    DefaultParamsReadable,  # type: ignore[misc]
    DefaultParamsWritable,  # type: ignore[misc]
):
    """Any metric for `CrossValidator` and `TrainValidationSplit`, which are told its direction.

    Each argument is a `Param`, and is saved with the validator. The options of `measure` are
    gathered in the one named `options`.
    """

    def __init__(
        self,
        *,
        metric: str = "roc_auc",
        labelCol: str = "label",
        scoreCol: str = "probability",
        weightCol: str | None = None,
        queryCol: str | None = None,
        **options: Any,
    ) -> None:
        super().__init__()
        single_metric(metric)
        _checked({name: own for name, own in options.items() if name != "max_thresholds"})
        settings = MetricSet(metric, **options)._settings  # as plain values, for JSON
        given = {
            "metric": metric,
            "labelCol": labelCol,
            "scoreCol": scoreCol,
            "weightCol": weightCol,
            "queryCol": queryCol,
            "options": {name: settings[name] for name in options},
        }
        for name, value in given.items():
            if value is not None:
                self.set(self.getParam(name), value)

    metric = _param("metric", "a name from tpfp.list_metrics")
    scoreCol = _param("scoreCol", "the column of scores, class scores or predicted labels")
    queryCol = _param("queryCol", "the column of each row's query")
    options = Param(Params._dummy(), "options", "the other keywords of measure, as a dict")

    def isLargerBetter(self) -> bool:
        metric = single_metric(self.getOrDefault("metric"))
        if (higher := metric.entry.higher_is_better) is None:
            raise ValueError(f"{metric.name} has no direction, so it cannot choose a model.")
        return higher

    def _evaluate(self, dataset: Any) -> float:
        given = {param.name: value for param, value in self.extractParamMap().items()}
        name = single_metric(given["metric"]).name
        keywords: Any = {"sample_weight": given.get("weightCol"), "query": given.get("queryCol")}
        keywords |= given["options"]
        return float(measure(dataset, given["labelCol"], given["scoreCol"], name, **keywords))


def _checked(options: Any) -> Options:
    if options.get("class_axis") is not None:
        raise TypeError("class_axis cannot apply: the classes lie along each row's array.")
    return read_options(options)
