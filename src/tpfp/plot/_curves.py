"""The ROC, precision-recall and gains curves."""

from __future__ import annotations

from matplotlib.axes import Axes

from tpfp._kernels.counts import pr_rates, roc_rates
from tpfp.plot._chart import (
    UNIT_RANGE,
    Marks,
    Models,
    add_chance,
    add_curve,
    add_dots,
    axes_or_new,
    finish,
    read_models,
    share,
)


def roc(counts: Models, *, mark: Marks = None, ax: Axes | None = None) -> Axes:
    """Draw ROC curves, with their areas in the legend.

    Parameters
    ----------
    counts : ThresholdCounts, or a dict of them by name
        Results of `tpfp.evaluate`. A `ClassCounts` gives a curve for each class.
    mark : number, OperatingPoint, "break_even", or a dict of them by name, optional
        The threshold to mark on each curve.
    ax : Axes, optional
        Where to draw; by default a new figure. It is returned.

    Examples
    --------
    >>> import tpfp
    >>> from matplotlib.figure import Figure
    >>> counts = tpfp.evaluate([1, 0, 1, 0], [0.9, 0.7, 0.5, 0.1])
    >>> ax = roc({"forest": counts}, mark=0.5, ax=Figure().subplots())
    >>> [text.get_text() for text in ax.get_legend().get_texts()]
    ['forest (AUC 0.750)', 'threshold 0.5', 'chance']
    """
    models = read_models(counts, mark)
    ax = axes_or_new(ax)
    for model in models:
        label = model.label(f"AUC {model.counts.roc_auc():.3f}")
        line = add_curve(ax, *roc_rates(*model.running_totals), label)
        if point := model.point:
            x, y = share(point.fp, model.negatives), share(point.tp, model.positives)
            add_dots(ax, [x], [y], point.label, line.get_color())
    add_chance(ax, 0, 1)
    return _finish_square(ax, "False positive rate", "True positive rate", "lower right")


def precision_recall(counts: Models, *, mark: Marks = None, ax: Axes | None = None) -> Axes:
    """Draw precision-recall curves as steps, whose area is the average precision in the legend.

    Parameters
    ----------
    counts, mark, ax
        As for `roc`.

    Examples
    --------
    >>> import tpfp
    >>> from matplotlib.figure import Figure
    >>> counts = tpfp.evaluate([1, 0, 1, 0], [0.9, 0.7, 0.5, 0.1])
    >>> ax = precision_recall(counts, mark="break_even", ax=Figure().subplots())
    >>> [text.get_text() for text in ax.get_legend().get_texts()]
    ['AP 0.833', 'break-even 0.500', 'chance']
    """
    models = read_models(counts, mark)
    ax = axes_or_new(ax)
    prevalences = [model.positives / (model.positives + model.negatives) for model in models]
    for model, prevalence in zip(models, prevalences, strict=True):
        precision, recall = pr_rates(*model.running_totals)
        label = model.label(f"AP {model.counts.average_precision():.3f}")
        line = add_curve(ax, recall[::-1], precision[::-1], label, drawstyle="steps-pre")
        if point := model.point:
            x, y = share(point.tp, model.positives), share(point.tp, point.tp + point.fp)
            add_dots(ax, [x], [y], point.label, line.get_color())
        add_chance(
            ax, prevalence, prevalence, line.get_color() if len({*prevalences}) > 1 else None
        )
    return _finish_square(ax, "Recall", "Precision", "best")


def gains(counts: Models, *, mark: Marks = None, ax: Axes | None = None) -> Axes:
    """Draw the share of positives found in each share of the highest-scoring rows.

    Parameters
    ----------
    counts, mark, ax
        As for `roc`.

    Examples
    --------
    >>> import tpfp
    >>> from matplotlib.figure import Figure
    >>> counts = tpfp.evaluate([1, 0, 1, 0], [0.9, 0.7, 0.5, 0.1])
    >>> gains(counts, ax=Figure().subplots()).lines[0].get_ydata()
    array([0. , 0.5, 0.5, 1. , 1. ])
    """
    models = read_models(counts, mark)
    ax = axes_or_new(ax)
    for model in models:
        tp, fp = model.running_totals
        total = model.positives + model.negatives
        # A positive outranks half of the positives, and the AUC's share of the negatives.
        area = (model.positives / 2 + model.negatives * model.counts.roc_auc()) / total
        line = add_curve(ax, *roc_rates(tp, tp + fp), model.label(f"area {area:.3f}"))
        if point := model.point:
            x, y = (point.tp + point.fp) / total, share(point.tp, model.positives)
            add_dots(ax, [x], [y], point.label, line.get_color())
    add_chance(ax, 0, 1)
    return _finish_square(ax, "Share of rows, highest scores first", "Recall", "lower right")


def _finish_square(ax: Axes, x_label: str, y_label: str, legend_at: str) -> Axes:
    if ax.get_xscale() == "linear":
        ax.set_xlim(UNIT_RANGE)
    ax.set_box_aspect(1)
    finish(ax, x_label, y_label, legend_at)
    return ax
