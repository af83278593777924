"""Run the passes over a Spark frame, through the API that Spark Connect shares."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple, Self

from pyspark.ml.functions import vector_to_array
from pyspark.ml.linalg import VectorUDT
from pyspark.sql import Column, functions

from tpfp._inputs.messages import spelling
from tpfp._streaming.passes import Plan, SecondPlan, TwoPass
from tpfp.integrations._spark import tasks

# As float64 they fit the 128 MiB of a message to Spark Connect, and take 1 GB on each task.
MAX_PIVOTS = 15_000_000
_MERGING_TASKS = 8  # whose pivots together fit the 1 GB that the driver accepts by default
_DRIVER_BYTES = 1 << 28  # up to here, the driver merges all tasks' counts itself


class Rows(NamedTuple):
    frame: Any  # with a column for each argument, named after it
    names: dict[str, str]  # what messages call those columns

    @classmethod
    def of(cls, frame: Any, given: dict[str, Any]) -> Self:
        if not hasattr(frame, "mapInArrow"):
            raise TypeError(
                f"frame must be a Spark DataFrame, not a {type(frame).__name__}. For rows on this "
                "machine, call tpfp.measure."
            )
        given = {name: own for name, own in given.items() if own is not None or name == "y_score"}
        frame = frame.select(*(column(frame, name, own).alias(name) for name, own in given.items()))
        for field in frame.schema:
            if isinstance(field.dataType, VectorUDT):
                vector = frame[field.name]
                array = functions.when(vector.isNotNull(), vector_to_array(vector))
                frame = frame.withColumn(field.name, array)
        names = {name: f"the column {own!r}" for name, own in given.items() if isinstance(own, str)}
        return cls(frame, names)

    def gathered(self, keys: Sequence[str]) -> Any:
        """Return the frame with the rows of each key side by side."""
        return self.frame.repartition(*keys).sortWithinPartitions(*keys)

    def read(
        self,
        start: Callable[[], Any],
        update: Callable[[Any, Any], None] = tasks.add_rows,
        whole: Sequence[str] = (),
        merges: Sequence[int] = (_MERGING_TASKS,),
    ) -> Any:
        """Read the rows into parts that `start` makes, and return them merged.

        Before the driver, a stage for each number in `merges` merges them into at most so many.
        """
        frame = self.gathered(whole) if whole else self.frame
        summarise = partial(tasks.summarise, start, update, self.names, whole)
        outcomes = frame.mapInArrow(summarise, tasks.SCHEMA)
        for count in merges:  # by a key, so that Spark may join small partitions
            outcomes = outcomes.withColumn("key", functions.spark_partition_id() % count)
            merge = partial(tasks.merge_batches, self.names)
            outcomes = outcomes.repartition("key").mapInArrow(merge, tasks.SCHEMA)
        with spelling(self.names):
            return tasks.merged(row[0] for row in outcomes.collect()).unwrapped() or start()

    def read_pass(self, plan: Plan) -> Any:
        keys = [name for name in ("group", "query") if name in self.frame.columns]
        if not isinstance(plan, SecondPlan):
            return self.read(plan.start, whole=keys if "query" in keys else ())
        # Each task counts at every pivot, so there should be no more of them than keep all busy.
        setting = self.frame.sparkSession.conf.get("spark.sql.shuffle.partitions")
        count = int(setting) if setting.isdigit() and int(setting) else 200  # some say "auto"
        size = count * sum(counts.sums.nbytes for counts in plan.start().counts)
        merges = () if size <= _DRIVER_BYTES else (_MERGING_TASKS, 1)
        return self._replace(frame=self.frame.coalesce(count)).read(plan.start, merges=merges)


def job_for(metrics: Any, **settings: Any) -> TwoPass:
    return TwoPass(metrics, limit=MAX_PIVOTS, whole_queries=True, **settings)


def column(frame: Any, name: str, given: Any) -> Any:
    if isinstance(given, Column):
        return given
    if not isinstance(given, str):
        raise TypeError(f"{name} must be a column or its name, not a {type(given).__name__}.")
    if given in frame.columns:  # whose dots are then no fields
        return frame["`" + given.replace("`", "``") + "`"]
    return functions.col(given)
