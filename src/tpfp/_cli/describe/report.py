"""What `tpfp report` says."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence

from tpfp._cli import requirements
from tpfp._cli.measuring import TITLES, method_title
from tpfp._cli.messages import counted, quoted
from tpfp._cli.render import (
    CommandResult,
    DisplayTable,
    Heading,
    Json,
    Marked,
    Omitted,
    Paragraph,
    Pictures,
    Row,
    form_for,
    format_estimate,
    format_exactly,
    format_range,
    format_value,
    status_of,
)

_MOST_LISTED = 50  # classes or groups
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
    return CommandResult(
        fields,
        source,
        [part for name in fields["models"] for part in _Model(name, fields).paragraphs()],
        conclusion=rules,
        failures=failures,
        status=status_of(not failures) if rules else None,
        pictures=pictures,
    )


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

    def _of_groups(self, column: str, groups: dict[str, Json]) -> Iterator[Paragraph]:
        keys = [key for key in next(iter(groups.values())) if key not in ("metrics", "intervals")]
        table = self._listing(column, groups, keys)._replace(title=f"By {column}")
        yield [table, _mean_area(groups)] if "roc_auc" in keys else [table]
        if metrics := self._fields["metrics"]:
            header = [column, *(f"{name} (95% interval)" for name in metrics)]
            yield [_largest(header, groups, _with_intervals)]

    def _overview(self, lines: Iterable[Row]) -> Paragraph:
        return [DisplayTable([["Rows", f"{self._rows:,}"], *lines], left=2, has_header=False)]

    def _prevalence(self) -> list[str]:
        positives, negatives = self._fields["positives"], self._fields["negatives"]
        percent = 100 * (positives / (positives + negatives))
        return [self._title("positives"), f"{_format_count(positives)} ({percent:.3g}%)"]

    def _lines(self, keys: Iterable[str], *beside: Json) -> list[list[str]]:
        """Return a line for each key: its title, the model's value, and its value in `beside`."""
        columns = self._fields, *beside
        return [[self._title(key), *(_cell(one, key) for one in columns)] for key in keys]

    def _listing(self, title: str, by_name: dict[str, Json], keys: Sequence[str]) -> DisplayTable:
        header = [title, *map(self._title, keys)]
        return _largest(header, by_name, lambda fields: [_cell(fields, key) for key in keys])

    def _title(self, key: str) -> str:
        return self._titles.get(key) or key.replace("_", " ").capitalize()


def _mean_area(groups: dict[str, Json]) -> str:
    defined = [one for one in groups.values() if not math.isnan(one["roc_auc"])]
    rows = math.fsum(one["rows"] for one in defined)
    mean = math.fsum(one["rows"] * one["roc_auc"] for one in defined) / (rows or math.nan)
    over = counted(len(defined), "group")
    return f"  Mean ROC AUC {format_value(mean)}, weighted by size, over {over} with both classes."


def _largest(
    header: Row, by_name: dict[str, Json], cells: Callable[[Json], list[str]]
) -> DisplayTable:
    """Return a table of the classes or groups that have the most rows, in their own order."""
    largest = set(sorted(by_name, key=lambda name: -by_name[name]["rows"])[:_MOST_LISTED])

    def lines(is_large: bool) -> Iterable[Row]:
        return ([name, *cells(by_name[name])] for name in by_name if (name in largest) == is_large)

    rest = len(by_name) - len(largest)
    note = f"These are the largest {_MOST_LISTED} of {len(by_name):,}; --json has all."
    omitted = Omitted(rest, lambda: lines(False), note) if rest else None
    return DisplayTable([header, *lines(True)], omitted=omitted)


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
