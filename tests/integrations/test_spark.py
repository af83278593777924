"""Real Spark, against one machine. One JVM serves the classic session and Spark Connect.

Each job takes most of a second, so whatever needs no Spark is tested in test_spark_tasks.py.
"""

import os
import shutil
import socket
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import tpfp
from tests.table.cases import near, quietly

pytest.importorskip("pyspark")
from pyspark.ml import Pipeline
from pyspark.ml.classification import LogisticRegression
from pyspark.ml.linalg import Vectors
from pyspark.ml.tuning import CrossValidator
from pyspark.sql import SparkSession, functions

from tpfp.integrations import spark
from tpfp.integrations._spark import frames, groups

pytestmark = [
    # PySpark leaves the sockets of `collect` to the garbage collector.
    pytest.mark.filterwarnings("ignore::ResourceWarning"),
    pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning"),
    pytest.mark.filterwarnings("ignore:::pyspark"),
]
OF_ORDER = ["roc_auc", "average_precision", "pr_auc", "ks", "recall_at_fpr@0.1"]
ROWS = 600
rng = np.random.default_rng(0)
Y = (rng.random(ROWS) < 0.2).astype(int)
TABLE = pd.DataFrame(
    {
        "label": Y,
        "p.1": (0.3 * Y + 0.7 * rng.random(ROWS)).round(2),
        "w": rng.random(ROWS),
        "site": np.where(rng.random(ROWS) < 0.6, "huge", rng.choice([*"abcdefgh"], ROWS)),
        "day": rng.integers(0, 2, ROWS),
        "user": rng.integers(0, 30, ROWS),
    }
)
P = TABLE["p.1"]


@pytest.fixture(scope="module")
def port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


@pytest.fixture(scope="module")
def session(port, tmp_path_factory):
    if not (shutil.which("java") or "JAVA_HOME" in os.environ):
        pytest.skip("Spark needs Java 17 or later, such as Debian's default-jre-headless.")
    settings = {
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse")),
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1",  # it starts sooner
        "spark.plugins": "org.apache.spark.sql.connect.SparkConnectPlugin",
        "spark.connect.grpc.binding.address": "127.0.0.1",
        "spark.connect.grpc.binding.port": str(port),
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        # Two cores, and two attempts at each task.
        with SparkSession.builder.master("local[2,2]").config(map=settings).getOrCreate() as own:
            yield own


@pytest.fixture(scope="module")
def frame(session):
    """One of its three partitions is empty."""
    rows = session.createDataFrame(TABLE).coalesce(2)
    return rows.union(rows.coalesce(1).where("w > 1")).cache()


def test_a_task_that_is_retried_counts_once(frame, monkeypatch):
    monkeypatch.setattr(frames, "_DRIVER_BYTES", 0)  # so the workers merge the counts too

    def failing_once(batches):
        from pyspark import TaskContext

        yield from batches
        if (TaskContext.get().partitionId(), TaskContext.get().attemptNumber()) == (0, 0):
            raise OSError("The first attempt fails after its last row.")

    rows = frame.withColumnRenamed("p.1", "p")
    flaky = rows.mapInArrow(failing_once, rows.schema)
    assert spark.measure(flaky, "label", "p", OF_ORDER) == tpfp.measure(Y, P, OF_ORDER)


def test_weights_queries_and_expressions(frame):
    names = ["ndcg@3", "roc_auc"]
    found = quietly(
        spark.measure, frame, frame.label == 1, "p.1", names, sample_weight=frame.user, query="user"
    )
    given = {"sample_weight": TABLE.user, "query": TABLE.user}
    assert found == near(quietly(tpfp.measure, Y, P, names, **given))


def test_nulls_are_our_error_or_are_left_out(frame):
    gaps = frame.withColumn("p", functions.when(frame.w > 0.1, frame["`p.1`"]))
    with pytest.raises(ValueError, match=r"^the column 'p' has \d+ missing values"):
        spark.measure(gaps, "label", "p", "roc_auc")
    found = spark.measure(gaps, "label", "p", "log_loss", nan_policy="omit", sample_weight="w")
    kept = TABLE[TABLE.w > 0.1]
    assert found == near(tpfp.log_loss(kept.label, kept["p.1"], sample_weight=kept.w))


def test_scores_that_differ_each_time_are_refused(frame):
    noise = functions.expr("cast(reflect('java.lang.Math', 'random') as double)")
    with pytest.raises(ValueError, match="rows changed between two readings"):
        spark.measure(frame, "label", noise, "roc_auc")


def test_past_the_limit_the_advice_gives_bounds(frame, monkeypatch):
    monkeypatch.setattr(frames, "MAX_PIVOTS", 10)
    with pytest.raises(ValueError, match="more than 10 distinct scores"):
        spark.measure(frame, "label", "p.1", "roc_auc")
    low, high = spark.evaluate(frame, "label", "p.1", max_thresholds=20).roc_auc_bounds()
    assert low < tpfp.roc_auc_score(Y, P) < high


def test_huge_groups_among_small_ones(frame, monkeypatch):
    monkeypatch.setattr(groups, "HUGE_ROWS", 100)
    names, keys = [*OF_ORDER, "f1_per_class"], ["site", "day"]
    found = spark.by_group(frame, "label", "p.1", keys, metrics=names).toPandas()
    wanted = pd.DataFrame(quietly(tpfp.by_group, Y, P, TABLE[keys], metrics=names).to_dict())
    assert (wanted.rows > 100).sum() == 2
    found = found.sort_values(keys, ignore_index=True)
    pd.testing.assert_frame_equal(found, wanted, check_exact=True, check_dtype=False)


def test_a_saved_validator_chooses_the_better_model(session, tmp_path):
    rows = [(float(y), Vectors.sparse(2, {1: p})) for y, p in zip(Y, P, strict=True)]
    frame = session.createDataFrame(rows, ["label", "features"]).coalesce(1).cache()
    model = LogisticRegression(maxIter=1)
    CrossValidator(
        estimator=Pipeline(stages=[model]),
        estimatorParamMaps=[{model.regParam: 50.0}, {model.regParam: 0.0}],
        evaluator=spark.Evaluator(metric="log_loss", labels=np.arange(2), nan_policy="omit"),
        numFolds=2,
        seed=0,
    ).save(str(tmp_path / "validator"))
    validator = CrossValidator.load(str(tmp_path / "validator"))
    evaluator = validator.getEvaluator()
    assert evaluator.getOrDefault("options") == {"labels": [0, 1], "nan_policy": "omit"}
    assert validator.fit(frame).bestModel.stages[0].getRegParam() == 0
    found = evaluator.evaluate(frame, {evaluator.metric: "ks", evaluator.scoreCol: "features"})
    assert found == tpfp.measure(Y, P, "ks")


CLIENT = """
import sys
import pandas as pd
from pyspark.ml.functions import array_to_vector
from pyspark.sql import SparkSession, functions
from tpfp.integrations import spark
from tpfp.integrations._spark import groups

groups.HUGE_ROWS = 100
session = SparkSession.builder.remote(sys.argv[1]).getOrCreate()
frame = session.createDataFrame(pd.read_parquet(sys.argv[2])).coalesce(1)
vectors = frame.withColumn("probability", array_to_vector(functions.array(1 - frame.p, frame.p)))
print(spark.Evaluator(metric="average_precision").evaluate(vectors))
print(*spark.by_group(frame, "label", "p", "site", metrics="f1").sort("site").toPandas().f1)
session.stop()
"""


def test_through_spark_connect(session, port, tmp_path):
    """A client has a process of its own, as PySpark keeps to one kind of session in each."""
    pytest.importorskip("grpc")
    TABLE.assign(p=P).drop(columns="p.1").to_parquet(path := tmp_path / "rows.parquet")
    command = [sys.executable, "-c", CLIENT, f"sc://127.0.0.1:{port}", str(path)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    by_site = tpfp.by_group(Y, P, TABLE.site, metrics="f1")["f1"]
    assert [*map(float, done.stdout.split())] == [tpfp.average_precision_score(Y, P), *by_site]


def test_what_is_refused_before_any_job(frame):
    assert spark.Evaluator().isLargerBetter()
    with pytest.raises(ValueError, match="no direction"):
        spark.Evaluator(metric="calibration_ratio").isLargerBetter()
    with pytest.raises(ValueError, match="Name a class"):
        spark.Evaluator(metric="f1_per_class")
    with pytest.raises(TypeError, match="unexpected keyword argument 'metricName'"):
        spark.Evaluator(metricName="areaUnderROC")
    with pytest.raises(TypeError, match="must be a Spark DataFrame"):
        spark.measure(TABLE, "label", "p.1", "f1")
    with pytest.raises(TypeError, match="y_true must be a column or its name"):
        spark.measure(frame, Y, "p.1", "f1")
    with pytest.raises(ValueError, match="Rename that key"):
        spark.by_group(frame.withColumnRenamed("site", "rows"), "label", "p.1", "rows")
    with pytest.raises(ValueError, match="one score per row"):
        spark.evaluate(frame, "label", functions.array("w", "w"))
