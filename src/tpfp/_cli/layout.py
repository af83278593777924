"""Results as plain text. Every piece of it passes through `printable`."""

import math
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from tpfp._cli.messages import counted, listed, printable, quoted, shortened

_MOST_LISTED, _WIDEST_MATRIX = 50, 12
_COUNTS = {"rows": "Rows", "positives": "Positives", "tp": "TP", "fp": "FP", "fn": "FN", "tn": "TN"}
_RATES = {
    "roc_auc": "ROC AUC",
    "average_precision": "Average precision",
    "ks": "KS",
    "accuracy": "Accuracy",
    "error_rate": "Error rate",
    "precision": "Precision",
    "recall": "Recall",
}
_AT_A_THRESHOLD = "tp", "fp", "fn", "tn", "accuracy", "error_rate", "precision", "recall", "fbeta"


def report(result: dict[str, Any]) -> str:
    titles = _COUNTS | _RATES | {"fbeta": f"F{result['beta']:g}", "threshold": "Threshold"}
    if result["weight"] is not None:
        titles |= {"rows": "Weight", "positives": "Positive weight"}
    paragraphs = [_source(result)]
    for name, model in result["models"].items():
        kind = "scores" if "roc_auc" in model else "predicted labels"
        first, *rest = _model(model, result["rows"], titles)
        if "groups" in model:
            rest.append(_groups(model, result["by"], titles))
        paragraphs += [[f"Model {quoted(name)} ({kind})", *first], *rest]
    if result["requirements"]:
        paragraphs.append([*map(verdict, result["requirements"])])
    return _joined(paragraphs)


def verdict(check: dict[str, Any]) -> str:
    word, value = "passed" if check["passed"] else "FAILED", _exact(check["value"])
    return f"{word}  {check['rule']}: {value} for {quoted(check['model'])}"


def comparison(result: dict[str, Any]) -> str:
    keys = "roc_auc", "average_precision"
    models = [
        [f"{age.title()} {quoted(result[age])}", *_cells(result["models"][result[age]], keys)]
        for age in ("old", "new")
    ]
    p_value = result["p_value"]
    difference = _interval(result["difference"], result["low"], result["high"], result, "+")
    test = [
        ["ROC AUC, new minus old", difference],
        ["p-value", "under 1e-300" if p_value < 1e-300 else _number(p_value, ".3g")],
    ]
    sentences = [conclusion(result)]
    for curve, title in {"roc": "ROC", "pr": "precision-recall"}.items():
        name = result["enclosing"][curve]
        subject = (
            f"Neither {title} curve" if name is None else f"The {title} curve of {quoted(name)}"
        )
        sentences.append(f"{subject} encloses the other.")
    table = _table([["", *(_RATES[key] for key in keys)], *models])
    return _joined([_source(result), table, _table(test, right=False), sentences])


def conclusion(result: dict[str, Any]) -> str:
    relation = {
        "better": "is better than",
        "worse": "is worse than",
        "unclear": "does not differ significantly from",
        None: "cannot be compared on these rows with",
    }[result["verdict"]]
    return f"{quoted(result['new'])} {relation} {quoted(result['old'])}."


def _source(result: dict[str, Any]) -> list[str]:
    dropped = f", leaving out {result['dropped_rows']:,}" if result["dropped_rows"] else ""
    weight = "" if result["weight"] is None else f", weighted by {quoted(result['weight'])}"
    label = f"Label {quoted(result['label'])}"
    if result["positive"] is not None:
        positive, negative = (listed(result[side]) or "none" for side in ("positive", "negative"))
        label += f": positive {positive}; negative {negative}"
    return [f"{counted(result['rows'], 'row')}{dropped}{weight}", label]


def _model(model: dict[str, Any], rows: int, titles: dict[str, str]) -> Iterator[list[str]]:
    facts = [["Rows", f"{rows:,}"]]
    if "classes" in model:
        keys = "precision", "recall", "fbeta"
        facts += [[titles[key], _cell(model, key)] for key in ("accuracy", "error_rate")]
        facts += [[f"{titles[key]}, macro", _cell(model, key)] for key in keys]
        yield _table(facts, right=False)
        yield _listing("Class", model["classes"], ("rows", "tp", "fp", "fn", *keys), titles)
        if len(names := [*model["classes"]]) <= _WIDEST_MATRIX:
            cells = model["confusion"]
            body = ([a, *(_count(cells.get(a, {}).get(b, 0)) for b in names)] for a in names)
            yield _table([["True \\ predicted", *names], *body])
        return

    share = model["positives"] / (model["positives"] + model["negatives"])
    facts.append([titles["positives"], f"{_cell(model, 'positives')} ({100 * share:.3g}%)"])
    if "roc_auc" not in model:
        yield _table(facts + [[titles[k], _cell(model, k)] for k in _AT_A_THRESHOLD], right=False)
        return
    auc = _interval(model["roc_auc"], model["roc_auc_low"], model["roc_auc_high"], model)
    facts += [
        ["ROC AUC", auc],
        *([titles[k], _cell(model, k)] for k in ("average_precision", "ks")),
    ]
    yield _table(facts, right=False)
    shown = "threshold", *_AT_A_THRESHOLD
    body = ([titles[key], _cell(model, key), _cell(model["best"], key)] for key in shown)
    yield _table([["", "Given", f"Best {titles['fbeta']}"], *body])


def _groups(model: dict[str, Any], by: str, titles: dict[str, str]) -> list[str]:
    groups = model["groups"]
    lines = _listing(by, groups, [*next(iter(groups.values()))], titles)
    if "mean_group_roc_auc" in model:
        defined = sum(not math.isnan(group["roc_auc"]) for group in groups.values())
        lines.append(
            f"  Mean ROC AUC {_cell(model, 'mean_group_roc_auc')}, weighted by size, over "
            f"{counted(defined, 'group')} with both classes."
        )
    return lines


def _listing(
    title: str, records: dict[str, Any], keys: Sequence[str], titles: dict[str, str]
) -> list[str]:
    largest = set(sorted(records, key=lambda name: -records[name]["rows"])[:_MOST_LISTED])
    body = ([name, *_cells(record, keys)] for name, record in records.items() if name in largest)
    lines = _table([[title, *(titles[key] for key in keys)], *body])
    if len(records) > _MOST_LISTED:
        lines.append(f"  These are the largest {_MOST_LISTED} of {len(records):,}; --json has all.")
    return lines


def _interval(value: float, low: float, high: float, result: dict[str, Any], sign: str = "") -> str:
    value_text, low_text, high_text = (_number(x, f"{sign}.4f") for x in (value, low, high))
    if math.isnan(low):
        return value_text
    method = counted(result["resamples"], "resample") if result["resamples"] else "DeLong"
    return f"{value_text} (95% interval {low_text} to {high_text}, {method})"


def _cells(record: dict[str, Any], keys: Iterable[str]) -> list[str]:
    return [_cell(record, key) for key in keys]


def _cell(record: dict[str, Any], key: str) -> str:
    if key == "threshold":
        return _exact(record[key])  # rounded, it would not give these counts
    return _count(record[key]) if key in _COUNTS else _number(record[key], ".4f")


def _count(value: float) -> str:
    return f"{value:,}" if isinstance(value, int) else f"{value:,.10g}"


def _exact(value: float) -> str:
    return "undefined" if value != value else repr(value).removesuffix(".0")


def _number(value: float, form: str) -> str:
    return "undefined" if math.isnan(value) else format(value, form)


def _table(rows: Iterable[Sequence[str]], right: bool = True) -> list[str]:
    cells = [[printable(shortened(text)) for text in row] for row in rows]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]

    def padded(text: str, column: int) -> str:
        gap = " " * (widths[column] - _width(text))
        return gap + text if right and column else text + gap

    return ["  " + "  ".join(map(padded, row, range(len(row)))).rstrip() for row in cells]


def _width(text: str) -> int:
    """Return the cells of a terminal that the text takes: two for a Chinese character."""
    visible = (char for char in text if unicodedata.category(char) not in ("Mn", "Me", "Cf"))
    return sum(1 + (unicodedata.east_asian_width(char) in "WF") for char in visible)


def _joined(paragraphs: list[list[str]]) -> str:
    return "\n\n".join("\n".join(map(printable, lines)) for lines in paragraphs)
