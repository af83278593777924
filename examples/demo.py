"""Choose a nearest-neighbour classifier, run the command and its gate, then race scikit-learn."""

import subprocess
import sys
import time
from itertools import product
from pathlib import Path

import numpy as np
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
    race()
