"""Every entry of the table, in each form of input and with each average that it takes."""

import warnings
from typing import NamedTuple

import numpy as np
import pytest

import tpfp
from tests.table import oracle
from tpfp._table import ENTRIES, find_metric

CLASSES = 7


class Case(NamedTuple):
    name: str
    form: str

    @property
    def options(self):
        return {"task": "multilabel", "ignore_index": -1} if self.form == "labels" else {}

    @property
    def graded(self):
        return find_metric(self.name).is_ranked and self.form == "column"

    @property
    def takes_query(self):
        return self.graded or not find_metric(self.name).is_ranked

    def weights(self, by_row, lists=None):
        """Return weights that the metric takes: the rows of a ranked list share their first's."""
        if by_row is None or not self.graded:
            return by_row
        lists = np.zeros(len(by_row)) if lists is None else lists
        _, firsts, codes = np.unique(lists, return_index=True, return_inverse=True)
        return by_row[firsts][codes]

    def data(self, n=40, seed=0):
        """Return labels, logits with many ties, and their probabilities."""
        rng = np.random.default_rng(seed)
        if self.form == "classes":
            y, pool = rng.integers(0, CLASSES - 1, n), rng.normal(0, 2, (CLASSES, 4, CLASSES))
            z = (pool + 2 * np.eye(CLASSES)[:, None])[
                np.where(rng.random(n) < 0.7, y, -1), rng.integers(0, 4, n)
            ]
            return y, z, np.exp(z) / np.exp(z).sum(axis=1, keepdims=True)
        y = rng.integers(0, 2, (n, 3) if self.form == "labels" else n)
        z = (y + rng.normal(-0.5, 1, y.shape)).round(1)
        if self.form == "labels" and seed % 2:
            y[rng.random(y.shape) < 0.3] = -1
        return y, z, 1 / (1 + np.exp(-z))

    def measure(self, y, scores, **options):
        return quietly(tpfp.measure, y, scores, self.name, **self.options, **options)

    def expected(self, y, p, weights=None):
        return oracle.value(self.name, self.form, y, p, weights)


def quietly(function, *arguments, **options):
    with warnings.catch_warnings(action="ignore", category=tpfp.UndefinedMetricWarning):
        return function(*arguments, **options)


def near(expected):
    return pytest.approx(expected, rel=1e-11, abs=1e-13, nan_ok=True)


def _cases(entry):
    stem, at, number = entry.name.partition("@")
    for form in entry.forms:
        if (stem, form) == ("calibration_ratio", "classes"):  # it needs a positive class
            continue
        if form == "column" or entry.classes != "need an average":
            yield Case(entry.name, form)
        for average in ("macro", "micro", "weighted") if entry.takes_average else ():
            yield Case(f"{stem}_{average}{at}{number}", form)


CASES = [case for entry in ENTRIES for case in _cases(entry) if find_metric(case.name).uses_classes]
every_case = pytest.mark.parametrize("case", CASES, ids=" of ".join)
