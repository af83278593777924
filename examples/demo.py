"""Choose a nearest-neighbour classifier, run report, check and track, then race scikit-learn."""

import subprocess
import sys
import time
from itertools import product
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet
from sklearn import metrics
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import tpfp

ROOT = Path(__file__).resolve().parents[1]
COLUMNS = {
    "ROC AUC": lambda counts: counts.roc_auc(),
    "avg prec": lambda counts: counts.average_precision(),
    "PR AUC": lambda counts: counts.pr_auc(),
    "break-even": lambda counts: counts.break_even(),
    "accuracy": lambda counts: counts.at(0.5).accuracy(),
    "precision": lambda counts: counts.at(0.5).precision(),
    "recall": lambda counts: counts.at(0.5).recall(),
    "F1": lambda counts: counts.at(0.5).f1(),
    "MCC": lambda counts: counts.at(0.5).mcc(),
}


def choose_a_classifier():
    features, target = load_breast_cancer(return_X_y=True)
    malignant = target == 0
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    print(f"Breast cancer, {len(target)} rows, 5-fold cross-validation. Votes of k neighbours tie")
    print("often: there are at most k + 1 distinct scores. The last five columns cut at 0.5.\n")
    print(f"{'distance':10}{'k':>3}{'scores':>7}", *(f"{name:>10}" for name in COLUMNS), sep=" ")

    candidates = {}
    for distance, k in product(["euclidean", "manhattan", "cosine"], [1, 5, 15, 45]):
        model = make_pipeline(StandardScaler(), KNeighborsClassifier(k, metric=distance))
        votes = cross_val_predict(model, features, malignant, cv=folds, method="predict_proba")
        counts = candidates[distance, k] = tpfp.evaluate(malignant, votes[:, 1])
        cells = (f"{metric(counts):10.4f}" for metric in COLUMNS.values())
        print(f"{distance:10}{k:3}{len(counts.thresholds):7}", *cells)

    (distance, k), best = max(candidates.items(), key=lambda item: item[1].roc_auc())
    enclosed = sum(best.dominates(other, curve="roc") for other in candidates.values())
    print(f"\nBest by ROC AUC: k={k}, {distance} distance, with {best.at(0.5)}.")
    print(f"Its ROC curve encloses {enclosed} of the other {len(candidates) - 1}.")


def run_the_command():
    models = "examples/predictions.csv --score baseline --score forest"
    (ROOT / "build").mkdir(exist_ok=True)
    for arguments in (f"report {models} --plot build/curves.png", f"compare {models}"):
        run_tpfp(arguments).check_returncode()
    print("\nThe curves are in build/curves.png.")


def catch_a_regression():
    print("\nA new model is better at two sites, but its inputs are mixed up at the third.")
    arguments = "check examples/candidate.csv --baseline examples/baseline.csv --id id --by site"
    done = run_tpfp(f"{arguments} --plot build/gate.png")
    if done.returncode != 1:
        sys.exit("The gate should have failed.")
    print("\nThe exit code is 1, which stops a CI job. The changes are drawn in build/gate.png.")


def write_a_quarter(path):
    """Write 90 days of payments. Days differ, weekends are quiet and the last labels are late."""
    rng = np.random.default_rng(0)
    days = np.datetime64("2026-01-01") + np.arange(90)
    day = np.arange(90).repeat(np.where(np.is_busday(days), 20_000, 10_000))
    land = rng.choice(["de", "es", "fr", "it", "uk"], len(day))
    fraud = rng.random(len(day)) < 0.05
    skill = 1.8 + rng.normal(0, 0.03, 90)[day]
    skill[(days[day] >= np.datetime64("2026-03-02")) & (land == "it")] -= 0.6
    score = 1 / (1 + np.exp(4.6 - 1.8 * (skill * fraud + rng.standard_normal(len(day)))))
    is_late = fraud & (rng.random(len(day)) < (day - 86) / 4)
    times = days[day] + rng.integers(0, 86_400, len(day)).astype("m8[s]")
    columns = {"time": times, "land": land, "score": score, "label": pa.array(fraud, mask=is_late)}
    pyarrow.parquet.write_table(pa.table(columns), path)


def find_when_and_where():
    print("\nA fraud model runs for a quarter. From 2 March, it does worse in one of five lands.")
    write_a_quarter(ROOT / "build/quarter.parquet")
    arguments = "track build/quarter.parquet --period time --every day --by land --metric roc_auc"
    done = run_tpfp(f"{arguments} --plot build/history.png --html build/quarter.html")
    if done.returncode != 1:
        sys.exit("A loss should have been in force.")
    print("\nThe history is drawn in build/history.png, and build/quarter.html is a page to send.")


def run_tpfp(arguments):
    print(f"\n$ tpfp {arguments}", flush=True)
    return subprocess.run([sys.executable, "-m", "tpfp", *arguments.split()], cwd=ROOT, check=False)


def race(rows=10_000_000):
    rng = np.random.default_rng(0)
    y = (rng.random(rows) < 0.3).astype(np.int64)
    score = (1 / (1 + np.exp(-rng.standard_normal(rows) - y))).astype(np.float32)
    print(f"\nROC AUC of {rows:,} predictions, after a first call that compiles or loads kernels:")
    tpfp.roc_auc_score(y, score)
    seconds = []
    for name, module in (("tpfp", tpfp), ("scikit-learn", metrics)):
        start = time.perf_counter()
        area = module.roc_auc_score(y, score)
        seconds.append(time.perf_counter() - start)
        print(f"  {name:13}{area:.12f} in {seconds[-1] * 1e3:6,.0f} ms")
    print(f"tpfp was {seconds[1] / seconds[0]:.0f} times as fast.")


if __name__ == "__main__":
    choose_a_classifier()
    run_the_command()
    catch_a_regression()
    find_when_and_where()
    race()
