"""Metrics by group. A small group moves to one task, and a huge one is read where it lies."""

from functools import partial, reduce
from operator import and_
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.sql import functions, types

from tpfp._inputs.messages import spelling
from tpfp._inputs.options import Options
from tpfp._inputs.reader import NoRowsError
from tpfp._streaming.passes import NO_ROWS, Plan
from tpfp.integrations._spark import tasks
from tpfp.integrations._spark.examples import Examples, quietly, with_keys
from tpfp.integrations._spark.frames import Rows, job_for

HUGE_ROWS = 2_000_000  # a group with more is not moved


def measure_groups(rows: Rows, keys: list[str], metrics: list[str], options: Options) -> Any:
    """Return a frame with the columns `keys`, and then those of `Groups.to_dict`."""
    frame, session = rows.frame, rows.frame.sparkSession
    keyed = reduce(and_, (_is_present(frame, key) for key in keys))
    unkeyed = rows._replace(frame=frame.withColumn("keyed", keyed).drop(*keys))
    examples = unkeyed.read(partial(Examples, metrics, options), Examples.update, merges=())
    if examples.table is None:
        raise NoRowsError(NO_ROWS)
    with spelling(rows.names):
        columns = examples.measure(examples.table[:0], examples.codes[:0])
    kinds = {"i": types.LongType(), "f": types.DoubleType()}
    fields = [types.StructField(name, kinds[own.dtype.kind]) for name, own in columns.items()]
    schema = types.StructType([*(frame.schema[key] for key in keys), *fields[1:]])
    of_small = partial(examples.measure_sorted, keys, rows.names)

    frame = frame.where(keyed)
    sizes = frame.groupBy(*keys).count()
    if not len(huge := sizes.where(sizes["count"] > HUGE_ROWS).drop("count").toArrow()):
        return rows._replace(frame=frame).gathered(keys).mapInArrow(of_small, schema)
    numbered = huge.append_column("group", pa.array(np.arange(len(huge), dtype=np.int64)))
    listed = functions.broadcast(session.createDataFrame(numbered))
    small = rows._replace(frame=frame.join(listed, keys, "anti")).gathered(keys)
    of_huge = _in_passes(rows._replace(frame=frame.join(listed, keys).drop(*keys)), examples)
    table = with_keys(huge, {name: of_huge[name] for name in columns})
    return small.mapInArrow(of_small, schema).union(session.createDataFrame(table, schema))


def _is_present(frame: Any, key: str) -> Any:
    present = frame[key].isNotNull()
    is_float = isinstance(frame.schema[key].dataType, types.FloatType | types.DoubleType)
    return present & ~functions.isnan(key) if is_float else present


def _in_passes(rows: Rows, examples: Examples) -> dict[str, Any]:
    def read_all(plan: Plan) -> Any:
        part = plan.start()
        part.update(**tasks.arguments(examples.table), group=examples.codes)
        return part.merge(rows.read_pass(plan))

    with spelling(rows.names), quietly():
        job = job_for(examples.metrics, grouped=True, **examples.options).run(read_all)
        values = job.by_group()
    assert job.groups is not None
    columns = job.groups._asdict() | values
    return {name: own[len(examples.codes) :] for name, own in columns.items() if own is not None}
