"""Open the pickles of releases 0.2 and 0.3, which named private modules that have since moved."""

import functools
import importlib.util
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


class _BaseClass:
    """Stands for an old private base class. Each method calls the instance's own of that name."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return functools.partial(self.call, name)

    def call(self, name: str, instance: Any, /, *arguments: Any, **options: Any) -> Any:
        return getattr(instance, name)(*arguments, **options)


BASE_CLASS = _BaseClass()


def _in(package: str, names: str) -> dict[str, str]:
    return {name: f"{package}:{name}" for name in names.split()}


# For each module that an old pickle may name: where each of its names is today. A class is listed
# for its unbound methods, as in `Metric(ThresholdCounts.ks)`. Later releases need no lines here.
ALIASES = {
    "tpfp._counts.calibration": _in("tpfp", "Calibration"),
    "tpfp._counts.class_counts": _in("tpfp", "ClassCounts"),
    "tpfp._counts.confusion_matrix": _in("tpfp", "ConfusionMatrix confusion"),
    "tpfp._counts.curves": _in("tpfp", "PrCurve RocCurve"),
    "tpfp._counts.decisions": _in("tpfp", "OperatingPoint"),
    "tpfp._counts.gains": _in("tpfp", "Gains"),
    "tpfp._counts.threshold_counts": _in("tpfp", "ThresholdCounts evaluate"),
    "tpfp._inference.comparison": _in("tpfp", "Comparison compare"),
    "tpfp._inference.gate": _in("tpfp", "Gate check"),
    "tpfp._inference.groups": _in("tpfp", "Groups by_group"),
    "tpfp._inference.intervals": _in("tpfp", "Estimate interval"),
    "tpfp._inference.leaderboard": _in("tpfp", "Leaderboard leaderboard"),
    "tpfp._inputs.settings": _in("tpfp", "set_num_threads"),
    "tpfp._inputs.table": {"NoRowsError": "builtins:ValueError"},
    "tpfp._metrics.calibration": _in("tpfp", "calibration_curve d2_brier_score d2_log_loss_score"),
    "tpfp._metrics.classification": _in(
        "tpfp",
        "accuracy_score confusion_matrix error_rate f1_score fbeta_score jaccard_score "
        "precision_recall_fscore_support precision_score recall_score",
    ),
    "tpfp._metrics.curves": _in(
        "tpfp", "auc confusion_matrix_at_thresholds det_curve precision_recall_curve roc_curve"
    ),
    "tpfp._metrics.hinge": _in("tpfp", "hinge_loss"),
    "tpfp._metrics.lists": _in(
        "tpfp",
        "coverage_error dcg_score label_ranking_average_precision_score label_ranking_loss "
        "ndcg_score",
    ),
    "tpfp._metrics.matches": _in("tpfp", "accuracy_score error_rate hamming_loss zero_one_loss"),
    "tpfp._metrics.matrices": _in(
        "tpfp",
        "balanced_accuracy_score class_likelihood_ratios cohen_kappa_score confusion_matrix "
        "matthews_corrcoef multilabel_confusion_matrix",
    ),
    "tpfp._metrics.named": _in("tpfp", "list_metrics measure"),
    "tpfp._metrics.probabilistic": _in("tpfp", "brier_score_loss log_loss top_k_accuracy_score"),
    "tpfp._metrics.ranking": _in(
        "tpfp", "auc average_precision_score precision_recall_curve roc_auc_score roc_curve"
    ),
    "tpfp._metrics.report": _in("tpfp", "classification_report"),
    "tpfp._metrics.thresholds": _in("tpfp", "metric_at_thresholds"),
    "tpfp._streaming.binary": _in("tpfp", "Accumulator"),
    "tpfp._streaming.classes": _in("tpfp", "MulticlassAccumulator MultilabelAccumulator")
    | {"_ByClass": "tpfp._aliases:BASE_CLASS"},
    "tpfp._streaming.contract": {"Accumulating": "tpfp._aliases:BASE_CLASS"},
    "tpfp._streaming.metric_set": _in("tpfp", "MetricSet"),
    "tpfp._streaming.predicted": _in("tpfp", "ConfusionAccumulator"),
    "tpfp.integrations._areas": {"of_estimator": "tpfp.integrations.sklearn:_of_estimator"},
    "tpfp.plot._calibration": _in("tpfp.plot", "calibration"),
    "tpfp.plot._curves": _in("tpfp.plot", "gains precision_recall roc"),
    "tpfp.plot._intervals": _in("tpfp.plot", "groups leaderboard"),
    "tpfp.plot._line": {"ThinnedLine": "tpfp.plot:_ThinnedLine"},
    "tpfp.plot._matrix": _in("tpfp.plot", "confusion"),
    "tpfp.plot._thresholds": _in("tpfp.plot", "thresholds _TicksUpToOne"),
}


def install(package: str) -> None:
    """Make the old private modules of a package answer for their names."""
    for old in ALIASES:
        is_lazy = old.startswith("tpfp._inference.")  # that package installs its own when it loads
        if package == ("tpfp._inference" if is_lazy else old.partition("._")[0]):
            # Python asks this hook only for names that the module lacks.
            vars(_real_or_empty(old))["__getattr__"] = functools.partial(_resolve, old)


def _real_or_empty(name: str) -> ModuleType:
    """Return the module of this name. If it is gone, an empty one takes its place."""
    if name not in sys.modules:
        parent = _real_or_empty(name.rpartition(".")[0])
        if hasattr(parent, "__path__") and importlib.util.find_spec(name):
            return importlib.import_module(name)
        sys.modules[name] = importlib.util.module_from_spec(ModuleSpec(name, None))
    return sys.modules[name]


def _resolve(module: str, name: str) -> Any:
    if name not in ALIASES[module]:
        raise AttributeError(f"module {module!r} has no attribute {name!r}")
    home, _, current = ALIASES[module][name].partition(":")
    return getattr(importlib.import_module(home), current)
