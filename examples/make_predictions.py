"""Write the example files: out-of-fold predictions on scikit-learn's breast cancer data.

The data are the Breast Cancer Wisconsin (Diagnostic) set of Wolberg, Street and Mangasarian. Each
model sees only a few of the 30 measurements, so that it makes mistakes worth looking at.

baseline.csv and candidate.csv show a release that must not go out. Their sites are made up, and so
is the fault: at one site, the candidate is given each case's measurements from the case before.
"""

import csv
from pathlib import Path

import numpy as np
from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

data = load_breast_cancer()
malignant = (data.target == 0).astype(int)


def measured(*names):
    return data.data[:, [list(data.feature_names).index(f"mean {name}") for name in names]]


def out_of_fold(model, features, served=None):
    """`served` is what the model gets when it predicts, if that is not what it was trained on."""
    served, votes = features if served is None else served, np.empty(len(features))
    for train, test in StratifiedKFold(5, shuffle=True, random_state=0).split(features, malignant):
        votes[test] = model.fit(features[train], malignant[train]).predict_proba(served[test])[:, 1]
    return votes.round(4)


def write(name, order=slice(None), **columns):
    with Path(__file__).with_name(name).open("w", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(columns)
        writer.writerows(zip(*(column[order] for column in columns.values()), strict=True))


linear = make_pipeline(StandardScaler(), LogisticRegression())
trees = RandomForestClassifier(300, min_samples_leaf=5, random_state=0)
baseline = out_of_fold(linear, measured("texture", "smoothness"))
forest = out_of_fold(trees, measured("texture", "smoothness", "compactness", "fractal dimension"))
size = np.where(measured("radius")[:, 0] < 14, "small", "large")
write("predictions.csv", label=malignant, baseline=baseline, forest=forest, size=size)

rng = np.random.default_rng(0)
ids = np.array([f"case-{row:03}" for row in range(len(malignant))])
site = rng.choice(["east", "north", "west"], len(ids), p=[0.48, 0.42, 0.1])
features = measured("texture", "smoothness", "concave points", "area")
served, west = features.copy(), np.flatnonzero(site == "west")
served[west] = features[np.roll(west, 1)]
write("baseline.csv", id=ids, label=malignant, site=site, score=forest)
write(
    "candidate.csv", rng.permutation(len(ids)), id=ids, score=out_of_fold(trees, features, served)
)
