"""Stop boosting at the round with the best average precision."""

import lightgbm
from sklearn.datasets import make_classification

import tpfp
from tpfp.integrations.lightgbm import feval

x, y = make_classification(20_000, n_informative=8, weights=[0.95], flip_y=0.03, random_state=0)
model = lightgbm.train(
    {"objective": "binary", "metric": "None", "verbose": -1},  # or log loss could stop it too
    lightgbm.Dataset(x[:10_000], y[:10_000]),
    num_boost_round=500,
    valid_sets=[lightgbm.Dataset(x[10_000:], y[10_000:])],
    feval=feval("average_precision"),
    callbacks=[lightgbm.early_stopping(10)],
)
precision = tpfp.average_precision_score(y[10_000:], model.predict(x[10_000:]))
print(f"Round {model.best_iteration} has an average precision of {precision:.6f}.")
