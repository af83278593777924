"""What `tpfp report` says."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from tpfp._cli import requirements
from tpfp._cli.describe.terms import INTERVALS, definitions, title_of
from tpfp._cli.json_text import Records
from tpfp._cli.measuring import TITLES, method_title
from tpfp._cli.messages import counted, quoted
from tpfp._cli.render import (
    CommandResult,
    DisplayTable,
    Heading,
    Highlight,
    Json,
    Marked,
    Omitted,
    Paragraph,
    Picture,
    Pictures,
    Row,
    Title,
    form_for,
    format_estimate,
    format_exactly,
    format_range,
    format_value,
    status_of,
)

_MOST_LISTED = 50  # classes or groups
_MOST_HIGHLIGHTS = 4
_WIDEST_MATRIX = 12
_COUNTS = {"rows": "Rows", "positives": "Positives", "tp": "TP", "fp": "FP", "fn": "FN", "tn": "TN"}
_AT_A_THRESHOLD = [key for key in requirements.MATRIX_KEYS if key != "f1"]  # F-beta stands for F1


def describe_report(fields: Json, source: Sequence[str], pictures: Pictures) -> CommandResult:
    """`fields` is what --json prints. A model gets a table for each set of fields that it has."""
    rules = [
        Marked(requirements.describe(one), "good" if one["passed"] else "bad")
        for one in fields["requirements"]
    ]
    failures = [rule for rule in rules if rule.tone == "bad"]
    models = [_Model(name, fields) for name in fields["models"]]
    key_figures = [model.key_figures() for model in models]
    shown = key_figures[0] if len(models) == 1 else [one for own in key_figures for one in own[:1]]
    return CommandResult(
        fields,
        source,
        [paragraph for model in models for paragraph in model.paragraphs()],
        conclusion=rules,
        failures=failures,
        status=status_of(not failures) if rules else None,
        pictures=pictures,
        headline=_headline(fields, len(failures), shown),
        highlights=[one.highlight(len(models) > 1) for one in shown[:_MOST_HIGHLIGHTS]],
        method=_method(fields, [one.metric for own in key_figures for one in own]),
    )


class _KeyFigure(NamedTuple):
    model: str
    metric: str
    value: float
    low: float = math.nan
    high: float = math.nan

    def highlight(self, with_model: bool) -> Highlight:
        interval = f"95% interval {format_range(self.low, self.high)}"
        return Highlight(
            f"{self.model}: " * with_model + title_of(self.metric),
            format_value(self.value, form_for(self.high - self.low)),
            "" if math.isnan(self.low) else interval,
        )


def _headline(fields: Json, failures: int, shown: list[_KeyFigure]) -> str:
    rows = counted(fields["rows"], "row")
    if rules := len(fields["requirements"]):
        met = f"{failures:,} of {counted(rules, 'requirement')} failed"
        return met if failures else "Every requirement is met"
    if len(fields["models"]) > 1 or not shown:
        return f"{counted(len(fields['models']), 'model')} measured on {rows}"
    title, value, _ = shown[0].highlight(with_model=False)
    return f"{title} of {quoted(shown[0].model)} is {value}, on {rows}"


def _method(fields: Json, metrics: list[str]) -> list[str]:
    lines = ["Each figure is exact for the rows that were read.", INTERVALS]
    if fields["requirements"]:
        lines.append("A requirement compares one figure with its bound, and allows for no chance.")
    if any("best" in model for model in fields["models"].values()):
        lines.append(
            "Scores from the threshold up are predicted positive. The best threshold was chosen "
            "on these same rows, so expect it to do a little worse on new ones."
        )
    if any(model.keys() & {"tp", "classes"} for model in fields["models"].values()):
        lines.append(
            "TP are the positives found and FN those missed. FP are the false alarms, and TN the "
            "negatives left alone."
        )
    return [*lines, *definitions(metrics)]


class _Model:
    def __init__(self, name: str, report: Json) -> None:
        self._name = name
        self._fields = report["models"][name]
        self._rows = report["rows"]
        self._titles = _COUNTS | TITLES | {"ks": "KS", "fbeta": f"F{report['beta']:g}"}
        if report["weight"] is not None:
            self._titles |= {"rows": "Weight", "positives": "Positive weight"}

    def paragraphs(self) -> list[Paragraph]:
        first, *rest = [*self._tables()] or [[]]
        return [[Heading(f"Model {quoted(self._name)} ({self._fields['kind']})"), *first], *rest]

    def key_figures(self) -> list[_KeyFigure]:
        """Return the metrics that were asked for, or else those that suit the predictions."""
        fields = self._fields
        figure = partial(_KeyFigure, self._name)
        if fields["metrics"]:
            ends = {name: (own["low"], own["high"]) for name, own in fields["intervals"].items()}
            return [figure(name, value, *ends[name]) for name, value in fields["metrics"].items()]
        if "roc_auc" in fields:
            area = figure(
                "roc_auc", fields["roc_auc"], fields["roc_auc_low"], fields["roc_auc_high"]
            )
            return [area, figure("average_precision", fields["average_precision"])]
        if "classes" in fields:
            return [figure("accuracy", fields["accuracy"]), figure("f1_macro", fields["f1"])]
        names = "accuracy", "precision", "recall", "f1"
        return [figure(name, fields[name]) for name in names if name in fields]

    def _tables(self) -> Iterator[Paragraph]:
        fields = self._fields
        if "roc_auc" in fields:
            yield from self._of_scores()
        elif "classes" in fields:
            yield from self._of_classes()
        elif "tp" in fields:
            yield self._overview([self._prevalence(), *self._lines(_AT_A_THRESHOLD)])
        if lines := [[name, self._estimate(name)] for name in fields["metrics"]]:
            yield [DisplayTable(lines, left=2, has_header=False, title="Metrics")]
        for column, groups in fields.get("groups_by", {}).items():
            yield from self._of_groups(column, groups)

    def _of_scores(self) -> Iterator[Paragraph]:
        fields = self._fields
        ends = fields["roc_auc_low"], fields["roc_auc_high"]
        auc = ["ROC AUC", format_estimate(fields["roc_auc"], *ends, method_title(fields))]
        yield self._overview([self._prevalence(), auc, *self._lines(["average_precision", "ks"])])
        header = ["", "Given", f"Best {self._title('fbeta')}"]
        lines = self._lines(["threshold", *_AT_A_THRESHOLD], fields["best"])
        yield [DisplayTable([header, *lines], title="At a threshold")]

    def _of_classes(self) -> Iterator[Paragraph]:
        classes = self._fields["classes"]
        rates = "precision", "recall", "fbeta"
        macro = ([f"{title}, macro", value] for title, value in self._lines(rates))
        yield self._overview([*self._lines(["accuracy", "error_rate"]), *macro])
        keys = "rows", "tp", "fp", "fn", *rates
        yield [self._listing("Class", classes, keys)._replace(title="By class")]
        if len(classes) <= _WIDEST_MATRIX:
            cells = self._fields["confusion"]
            square = (
                [true, *(_format_count(cells.get(true, {}).get(other, 0)) for other in classes)]
                for true in classes
            )
            header = ["True \\ predicted", *classes]
            yield [DisplayTable([header, *square], title="Confusion matrix")]

    def _estimate(self, metric: str) -> str:
        interval = self._fields["intervals"][metric]
        ends = interval["low"], interval["high"]
        return format_estimate(self._fields["metrics"][metric], *ends, method_title(interval))

    def _of_groups(self, column: str, groups: Records) -> Iterator[Paragraph]:
        keys = [key for key in groups.columns if key not in ("metrics", "intervals")]
        table = self._listing(column, groups, keys)
        mean = [_mean_area(groups)] if "roc_auc" in keys else []
        yield [Title(f"By {column}"), partial(_group_pictures, column, groups), table, *mean]
        if metrics := self._fields["metrics"]:
            header = [column, *(f"{name} (95% interval)" for name in metrics)]
            yield [_largest(header, groups, _with_intervals)]

    def _overview(self, lines: Iterable[Row]) -> Paragraph:
        return [
            DisplayTable(
                [["Rows", f"{self._rows:,}"], *lines], left=2, has_header=False, title="Overall"
            )
        ]

    def _prevalence(self) -> list[str]:
        positives, negatives = self._fields["positives"], self._fields["negatives"]
        percent = 100 * (positives / (positives + negatives))
        return [self._title("positives"), f"{_format_count(positives)} ({percent:.3g}%)"]

    def _lines(self, keys: Iterable[str], *beside: Json) -> list[list[str]]:
        """Return a line for each key: its title, the model's value, and its value in `beside`."""
        columns = self._fields, *beside
        return [[self._title(key), *(_cell(one, key) for one in columns)] for key in keys]

    def _listing(self, title: str, by_name: Records, keys: Sequence[str]) -> DisplayTable:
        header = [title, *map(self._title, keys)]
        return _largest(header, by_name, lambda fields: [_cell(fields, key) for key in keys])

    def _title(self, key: str) -> str:
        return self._titles.get(key) or key.replace("_", " ").capitalize()


def _group_pictures(column: str, groups: Records) -> list[Picture]:
    from tpfp._cli import figures

    columns = groups.columns

    def estimates(metric: str) -> list[tuple[float, float, float]]:
        if "intervals" not in columns:
            return [(value, math.nan, math.nan) for value in columns[metric].tolist()]
        each = columns["metrics"][metric], *columns["intervals"][metric].values()
        return [*zip(*(own.tolist() for own in each), strict=True)]

    metrics = columns.get("metrics") or [key for key in ("roc_auc", "accuracy") if key in columns]
    rows = dict(zip(groups, columns["rows"].tolist(), strict=True))
    return [figures.groups(column, metric, rows, estimates(metric)) for metric in metrics]


def _mean_area(groups: Records) -> str:
    defined = ~np.isnan(groups.columns["roc_auc"])
    rows, areas = (groups.columns[key][defined] for key in ("rows", "roc_auc"))
    mean = np.average(areas, weights=rows) if len(rows) else math.nan
    over = counted(len(rows), "group")
    return f"  Mean ROC AUC {format_value(mean)}, weighted by size, over {over} with both classes."


def _largest(header: Row, by_name: Records, cells: Callable[[Json], list[str]]) -> DisplayTable:
    """Return a table of the classes or groups that have the most rows, in their own order."""
    largest = np.argsort(-by_name.columns["rows"], kind="stable")[:_MOST_LISTED]

    def lines(places: Iterable[int]) -> Iterable[Row]:
        return ([by_name.names[place], *cells(by_name.at(place))] for place in places)

    note = f"These are the largest {_MOST_LISTED} of {len(by_name):,}; --json has all."
    whole = Omitted(len(by_name), lambda: lines(range(len(by_name))), note)
    listed = lines(sorted(largest.tolist()))
    return DisplayTable([header, *listed], omitted=whole if len(largest) < whole.size else None)


def _with_intervals(group: Json) -> list[str]:
    cells = []
    for name, value in group["metrics"].items():
        ends = group["intervals"][name]
        interval = "" if math.isnan(value) else f" ({format_range(**ends)})"
        cells.append(format_value(value, form_for(ends["high"] - ends["low"])) + interval)
    return cells


def _cell(fields: Json, key: str) -> str:
    if key == "threshold":
        return format_exactly(fields[key])  # rounded, it would not give the counts beside it
    return _format_count(fields[key]) if key in _COUNTS else format_value(fields[key])


def _format_count(value: float) -> str:
    return f"{value:,}" if isinstance(value, int) else f"{value:,.10g}"
