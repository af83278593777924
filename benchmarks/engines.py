"""Time tpfp inside Spark and Polars, beside what their users have today.

Exit 1 if an answer is wrong or a speed is under its floor. Arguments pick "spark" or "polars".
"""

import os
import sys
import tempfile
import timeit

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import tpfp
from benchmarks.suite.measure import QUICK


def rows(count, share):
    rng = np.random.default_rng(0)
    y = (rng.random(count) < share).astype(np.int64)
    return y, 1 / (1 + np.exp(8 - 2 * rng.standard_normal(count) - 6 * y))


def compare(title, ours, theirs, floor, repeats=3):
    """Time two calls that have both been warmed up; tell whether ours is fast enough."""
    own, other = (min(timeit.repeat(call, number=1, repeat=repeats)) for call in (ours, theirs))
    print(f"{title}: {own:.3g} s against {other:.3g} s, {other / own:.1f}x, floor {floor}")
    return QUICK or other / own >= floor


def on_spark():
    from pyspark.ml.evaluation import BinaryClassificationEvaluator
    from pyspark.sql import SparkSession

    from tpfp.integrations.spark import Evaluator

    y, score = rows(20_000 if QUICK else 2_500_000, 0.0005)
    os.environ.update(PYSPARK_PYTHON=sys.executable, SPARK_LOCAL_IP="127.0.0.1")
    builder = SparkSession.builder.master("local[2]").config("spark.ui.enabled", "false")
    builder = builder.config("spark.ui.showConsoleProgress", "false")
    ours = Evaluator(metric="pr_auc", scoreCol="score")
    with tempfile.TemporaryDirectory() as folder, builder.getOrCreate() as session:
        table = pa.table({"label": y, "score": score})
        pq.write_table(table, f"{folder}/rows.parquet", row_group_size=len(y) // 10)
        frame = session.read.parquet(folder)
        theirs = BinaryClassificationEvaluator(rawPredictionCol="score", metricName="areaUnderPR")
        exact, binned = ours.evaluate(frame), theirs.evaluate(frame)
        assert exact == tpfp.measure(y, score, "pr_auc")
        print(f"The PR AUC is {exact:.4f}; MLlib's default gives {binned:.4f}")
        title = f"{len(y):,} rows on Spark, beside BinaryClassificationEvaluator"
        return compare(title, lambda: ours.evaluate(frame), lambda: theirs.evaluate(frame), 5)


def on_polars():
    import polars as pl
    import polars_ds

    from tpfp.integrations.polars import measure

    count = 3000 if QUICK else 1_000_000
    y, score = rows(count, 0.3)
    groups = np.random.default_rng(1).permutation(count) // 50
    grouped = pl.DataFrame({"y": y, "score": score, "group": groups}).group_by("group")
    areas = measure("y", "score", "roc_auc"), polars_ds.query_roc_auc("y", "score")
    ours, theirs = (grouped.agg(area).sort("group").to_series(1) for area in areas)
    np.testing.assert_allclose(ours, theirs, 1e-12)
    title = f"{len(ours):,} groups in Polars, beside polars-ds"
    return compare(title, lambda: grouped.agg(areas[0]), lambda: grouped.agg(areas[1]), 100, 2)


if __name__ == "__main__":
    engines = {"polars": on_polars, "spark": on_spark}
    passed = [engines[name]() for name in sys.argv[1:] or engines]
    sys.exit(not all(passed))
