"""Write predictions.csv: out-of-fold predictions on scikit-learn's breast cancer data.

The data are the Breast Cancer Wisconsin (Diagnostic) set of Wolberg, Street and Mangasarian. Each
model sees only a few of the 30 measurements, so that it makes mistakes worth looking at.
"""

import csv
from pathlib import Path

import numpy as np
from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

data = load_breast_cancer()
malignant = (data.target == 0).astype(int)


def measured(*names):
    return data.data[:, [list(data.feature_names).index(f"mean {name}") for name in names]]


def out_of_fold(model, features):
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    votes = cross_val_predict(model, features, malignant, cv=folds, method="predict_proba")
    return votes[:, 1].round(4)


baseline = out_of_fold(
    make_pipeline(StandardScaler(), LogisticRegression()), measured("texture", "smoothness")
)
forest = out_of_fold(
    RandomForestClassifier(300, min_samples_leaf=5, random_state=0),
    measured("texture", "smoothness", "compactness", "fractal dimension"),
)
size = np.where(measured("radius")[:, 0] < 14, "small", "large")

with Path(__file__).with_name("predictions.csv").open("w", newline="") as file:
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(["label", "baseline", "forest", "size"])
    writer.writerows(zip(malignant, baseline, forest, size, strict=True))
