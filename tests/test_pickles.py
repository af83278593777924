"""New pickles name no private module, and those of earlier releases, which do, still open."""

import inspect
import io
import pickle
import pkgutil
import re
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure
from sklearn.linear_model import LogisticRegression

import tpfp
import tpfp.plot
from tests.table.cases import quietly
from tpfp._aliases import ALIASES

SAMPLES = Path(__file__).with_name("names.pickle")  # written by the releases; never regenerate it
RELEASES = pickle.loads(SAMPLES.read_bytes())
Y = np.array([1, 1, 0, 1, 0, 0])
SCORE = np.array([0.5, 0.8, 0.3, 0.7, 0.6, 0.2])
AUC = 8 / 9


def integration(name):
    pytest.importorskip("torchmetrics" if name == "torch" else name)
    return import_module(f"tpfp.integrations.{name}")


def private_modules(value):
    """Return our private modules that a pickle of `value` imports, in an old or a new protocol."""
    seen = set()

    class Recorder(pickle.Unpickler):
        def find_class(self, module, name):
            seen.add(module)
            return super().find_class(module, name)

    for protocol in (2, pickle.HIGHEST_PROTOCOL):  # torch.save uses 2
        Recorder(io.BytesIO(pickle.dumps(value, protocol))).load()
    return {module for module in seen if module.startswith("tpfp") and "._" in module}


def methods(cls):
    return [f for name, f in inspect.getmembers(cls, inspect.isfunction) if name[0] != "_"]


@pytest.mark.parametrize("package", [tpfp, tpfp.plot])
def test_functions_classes_and_methods_pickle_by_their_public_names(package):
    public = [getattr(package, name) for name in package.__all__]
    public += [method for cls in filter(inspect.isclass, public) for method in methods(cls)]
    assert private_modules(public) == set()
    assert pickle.loads(pickle.dumps(public)) == public
    for function in filter(inspect.isfunction, public):
        assert f"def {function.__name__}(" in inspect.getsource(function)


def test_results_accumulators_and_figures_name_no_private_module():
    counts = tpfp.evaluate(Y, SCORE)
    by_class = np.c_[1 - SCORE, SCORE]
    batches = {
        tpfp.Accumulator(): (Y, SCORE),
        tpfp.ConfusionAccumulator(): (Y, Y),
        tpfp.MulticlassAccumulator(): (Y, by_class),
        tpfp.MultilabelAccumulator(): (np.c_[1 - Y, Y], by_class),
        tpfp.MetricSet(["roc_auc", "f1", "log_loss", "mrr"]): (Y, SCORE),
    }
    for accumulator, batch in batches.items():
        accumulator.update(*batch)
    values = [
        *batches,
        *(accumulator.result() for accumulator in batches),
        counts.best("f1"),
        counts.calibration(),
        counts.gains(),
        counts.pr_curve(),
        counts.roc_curve(),
        tpfp.by_group(Y, SCORE, [0, 1, 0, 1, 1, 0]),
        tpfp.check(Y, SCORE, SCORE),
        quietly(tpfp.compare, Y, SCORE, -SCORE),
        quietly(tpfp.interval, Y, SCORE),
        quietly(tpfp.leaderboard, Y, {"a": SCORE, "b": -SCORE}),
        tpfp.track(Y, SCORE, [0, 0, 0, 1, 1, 1]),
        tpfp.UndefinedMetricWarning("no positives"),
    ]
    assert {name for name in tpfp.__all__ if name[0].isupper()} <= {
        type(value).__name__ for value in values
    }
    figure = tpfp.plot.thresholds(counts, ax=Figure().subplots())
    assert private_modules([values, counts.roc_auc, values[0].merge, figure]) == set()


@pytest.mark.parametrize(
    ("module", "function"),
    [
        ("sklearn", "scorer"),
        ("xgboost", "custom_metric"),
        ("xgboost", "eval_metric"),
        ("lightgbm", "feval"),
        ("lightgbm", "eval_metric"),
        ("torch", "Metric"),
        ("torch", "metric_collection"),
        ("transformers", "compute_metrics"),
    ],
)
def test_what_the_integrations_make_names_no_private_module(module, function):
    make = getattr(integration(module), function)
    made = [make("roc_auc"), make("log_loss")]
    if module == "torch":
        for metric in made:
            metric(*map(sys.modules["torch"].tensor, (SCORE, Y)))
    assert private_modules([make, made]) == set()


@pytest.mark.parametrize("release", RELEASES)
def test_old_names_open_as_todays(release):
    for name, stored in RELEASES[release]["names"].items():
        assert pickle.loads(stored) is pkgutil.resolve_name(name)
    error = pickle.loads(RELEASES[release]["error"])
    assert isinstance(error, ValueError)
    assert "empty" in str(error)


def test_the_samples_cover_every_alias():
    named = re.findall(rb"tpfp(?:\.\w+)+", SAMPLES.read_bytes())
    assert ALIASES.keys() == {name.decode() for name in named if b"._" in name}


@pytest.mark.parametrize("name", ["tpfp:evaluate", "tpfp:f1_score", "tpfp.plot:roc"])
def test_an_old_name_opens_before_tpfp_is_imported(name):
    stored = RELEASES["0.2.0"]["names"][name]
    code = f"import pickle; f = pickle.loads({stored!r}); print(f.__module__ + ':' + f.__name__)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == name


def test_an_alias_hides_no_real_module_and_adds_no_other_name():
    root = Path(tpfp.__file__).parents[1]
    for name in ALIASES:
        module = import_module(name)
        path = root.joinpath(*name.split("."))
        is_real = path.with_suffix(".py").exists() or (path / "__init__.py").exists()
        assert hasattr(module, "__file__") == is_real
        assert not hasattr(module, "unheard_of")


@pytest.mark.parametrize(
    ("make", "y", "score"),
    [
        (lambda: tpfp.MetricSet("roc_auc"), Y, SCORE),
        (tpfp.MultilabelAccumulator, np.c_[Y, Y], np.c_[SCORE, -SCORE]),
    ],
)
def test_an_old_inherited_method_serves_its_own_class(make, y, score):
    filled = make()
    filled.update(y, score)
    stored = RELEASES["0.3.0"]["names"] | RELEASES["0.3.0"]["inherited"]
    prefix = f"tpfp:{type(filled).__name__}"
    merge = pickle.loads(stored[f"{prefix}.merge"])
    result = pickle.loads(stored[f"{prefix}.result"])
    assert result(merge(make(), filled)) == filled.result()


MODEL = LogisticRegression().fit(SCORE[:, None], Y)
# For each stored object: the library that it needs, and how to get the AUC from it.
USES = {
    "bound method": ("numpy", lambda method: method()),
    "scorer": ("sklearn", lambda scorer: scorer(MODEL, SCORE[:, None], Y)),
    "xgboost": ("xgboost", lambda metric: metric(Y, SCORE)),
    "lightgbm": ("lightgbm", lambda metric: metric(Y, SCORE, None)[1]),
    "Metric": ("torchmetrics", lambda metric: metric.compute().item()),
    "collection": ("torchmetrics", lambda metrics: metrics.compute()["roc_auc"].item()),
    "compute_metrics": ("numpy", lambda compute: compute((SCORE, Y))["roc_auc"]),
}


@pytest.mark.parametrize(
    ("release", "name"), [(r, name) for r in RELEASES for name in RELEASES[r]["objects"]]
)
def test_old_objects_work_and_are_saved_again_by_public_names(release, name):
    library, use = USES[name]
    pytest.importorskip(library)
    value = pickle.loads(RELEASES[release]["objects"][name])
    assert private_modules(value) == set()
    assert use(value) == pytest.approx(AUC)


def test_inference_loads_on_first_use_and_is_public_by_any_route():
    for first_use in ("tpfp.check", "from tpfp._inference.groups import Groups"):
        code = (
            "import sys, tpfp; assert 'tpfp._inference' not in sys.modules\n"
            f"assert {{*tpfp.__all__}} <= {{*dir(tpfp)}}\n{first_use}\n"
            "print(sys.modules['tpfp._inference.groups'].Groups.__module__)"
        )
        assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "tpfp"
