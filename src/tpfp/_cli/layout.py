"""The results of `report`, `compare` and `metrics` as plain text."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

from tpfp._cli.messages import counted, listed, quoted
from tpfp._cli.text_tables import figure, joined, p_figure, span, table
from tpfp._cli.wording import reworded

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
_METHODS = {"delong": "DeLong", "wilson": "Wilson", "mcnemar": "McNemar", "delta": "delta method"}
_SIGNIFICANCE = 0.05
_AT_A_THRESHOLD = "tp", "fp", "fn", "tn", "accuracy", "error_rate", "precision", "recall", "fbeta"


def report(result: dict[str, Any]) -> str:
    titles = _COUNTS | _RATES | {"fbeta": f"F{result['beta']:g}", "threshold": "Threshold"}
    if result["weight"] is not None:
        titles |= {"rows": "Weight", "positives": "Positive weight"}
    paragraphs = [source(result)]
    for name, model in result["models"].items():
        parts = [*_model(model, result["rows"], titles)] if "accuracy" in model else []
        if model["metrics"]:
            parts.append(_named_metrics(model))
        for column, groups in model.get("groups_by", {}).items():
            parts += _groups(column, groups, titles)
        first, *rest = parts
        paragraphs += [[f"Model {quoted(name)} ({model['kind']})", *first], *rest]
    if result["requirements"]:
        paragraphs.append([*map(verdict, result["requirements"])])
    return joined(paragraphs)


def verdict(check: dict[str, Any]) -> str:
    word, value = "passed" if check["passed"] else "FAILED", _exact(check["value"])
    return f"{word}  {check['rule']}: {value} for {quoted(check['model'])}"


def comparison(result: dict[str, Any]) -> str:
    if "leaderboard" in result:
        return _leaderboard(result)
    metric, ages = result["metric"], {age: result["models"][result[age]] for age in ("old", "new")}
    has_curves = "roc_auc" in ages["old"]
    titles = {key: _RATES[key] for key in ("roc_auc", "average_precision") if has_curves}
    titles.setdefault(metric, metric)
    models = [
        [f"{age.title()} {quoted(result[age])}", *_cells(model["metrics"] | model, titles)]
        for age, model in ages.items()
    ]
    difference = _interval(result["difference"], result["low"], result["high"], result, "+")
    test = [
        [f"{titles[metric]}, new minus old", difference],
        ["p-value", p_figure(result["p_value"])],
    ]
    sentences = [conclusion(result)]
    for curve, title in {"roc": "ROC", "pr": "precision-recall"}.items() if has_curves else ():
        name = result["enclosing"][curve]
        subject = (
            f"Neither {title} curve" if name is None else f"The {title} curve of {quoted(name)}"
        )
        sentences.append(f"{subject} encloses the other.")
    values = table([["", *titles.values()], *models])
    return joined([source(result), values, table(test, left=2), sentences])


def conclusion(result: dict[str, Any]) -> str:
    relation = {
        "unclear": "does not differ significantly from",
        None: "cannot be compared on these rows with",
    }.get(result["verdict"], f"is {result['verdict']} than")
    measure = "" if result["metric"] == "roc_auc" else f" in {result['metric']}"
    return f"{quoted(result['new'])} {relation} {quoted(result['old'])}{measure}."


def _leaderboard(result: dict[str, Any]) -> str:
    best, *others = places = result["leaderboard"]
    lines = [
        ["Model", result["metric"], "95% interval", "From the best", "95% interval", "p-value"]
    ]
    for one in places:
        ends = span(one["difference_low"], one["difference_high"], "+.4f")
        paired = [figure(one["difference"], "+.4f"), ends, p_figure(one["p_value"])]
        own = [one["model"], figure(one["value"]), span(one["low"], one["high"])]
        lines.append([*own, *([""] * len(paired) if one is best else paired)])
    rivals = [one for one in others if not math.isnan(one["value"])]
    close = [one["model"] for one in rivals if not one["p_value"] < _SIGNIFICANCE]
    scope = "" if rivals == others else " that has a value"
    sentence = f"{quoted(best['model'])} is better than every other model{scope}."
    if not rivals:
        sentence = "The models cannot be compared on these rows."
    elif close:
        sentence = f"{quoted(best['model'])} leads, but not significantly over {listed(close)}."
    note = f"Intervals: {_method(result)}. The p-values are paired, after Holm's correction."
    return joined([source(result), table(lines), [note, sentence]])


def metrics(rows: Sequence[dict[str, Any]]) -> str:
    better = {True: "higher", False: "lower", None: ""}
    body = (
        [
            row["name"] + " *" * row["averages"],
            better[row["higher_is_better"]],
            reworded(row["description"]),
        ]
        for row in rows
    )
    notes = [
        "A number after @ is an example.",
        "* Also takes _macro, _micro or _weighted, before any @.",
    ]
    return joined([table([["Name", "Better", "Meaning"], *body], left=3), notes])


def source(result: dict[str, Any]) -> list[str]:
    dropped = f", leaving out {result['dropped_rows']:,}" if result["dropped_rows"] else ""
    weight = "" if result["weight"] is None else f", weighted by {quoted(result['weight'])}"
    label = f"Label {quoted(result['label'])}"
    if result["positive"] is not None:
        positive, negative = (listed(result[side]) or "none" for side in ("positive", "negative"))
        label += f": positive {positive}; negative {negative}"
    query = "" if result["query"] is None else f", ranked within each {quoted(result['query'])}"
    return [f"{counted(result['rows'], 'row')}{dropped}{weight}{query}", label]


def _model(model: dict[str, Any], rows: int, titles: dict[str, str]) -> Iterator[list[str]]:
    facts = [["Rows", f"{rows:,}"]]
    if "classes" in model:
        keys = "precision", "recall", "fbeta"
        facts += [[titles[key], _cell(model, key)] for key in ("accuracy", "error_rate")]
        facts += [[f"{titles[key]}, macro", _cell(model, key)] for key in keys]
        yield table(facts, left=2)
        yield _listing("Class", model["classes"], ("rows", "tp", "fp", "fn", *keys), titles)
        if len(names := [*model["classes"]]) <= _WIDEST_MATRIX:
            cells = model["confusion"]
            body = ([a, *(_count(cells.get(a, {}).get(b, 0)) for b in names)] for a in names)
            yield table([["True \\ predicted", *names], *body])
        return

    share = model["positives"] / (model["positives"] + model["negatives"])
    facts.append([titles["positives"], f"{_cell(model, 'positives')} ({100 * share:.3g}%)"])
    if "roc_auc" not in model:
        yield table(facts + [[titles[k], _cell(model, k)] for k in _AT_A_THRESHOLD], left=2)
        return
    auc = _interval(model["roc_auc"], model["roc_auc_low"], model["roc_auc_high"], model)
    facts += [
        ["ROC AUC", auc],
        *([titles[k], _cell(model, k)] for k in ("average_precision", "ks")),
    ]
    yield table(facts, left=2)
    shown = "threshold", *_AT_A_THRESHOLD
    body = ([titles[key], _cell(model, key), _cell(model["best"], key)] for key in shown)
    yield table([["", "Given", f"Best {titles['fbeta']}"], *body])


def _named_metrics(model: dict[str, Any]) -> list[str]:
    values, intervals = model["metrics"], model["intervals"].items()
    rows = (
        [name, _interval(values[name], one["low"], one["high"], one)] for name, one in intervals
    )
    return table(rows, left=2)


def _groups(column: str, groups: dict[str, Any], titles: dict[str, str]) -> Iterator[list[str]]:
    example = next(iter(groups.values()))
    keys = [key for key in example if key in titles]
    lines = _listing(column, groups, keys, titles)
    if "roc_auc" in example:
        areas = [(g["roc_auc"], g["rows"]) for g in groups.values() if not math.isnan(g["roc_auc"])]
        total = math.fsum(rows for _, rows in areas)
        mean = math.fsum(area * rows for area, rows in areas) / total if areas else math.nan
        lines.append(
            f"  Mean ROC AUC {figure(mean)}, weighted by size, over "
            f"{counted(len(areas), 'group')} with both classes."
        )
    yield lines
    if "metrics" in example:
        header = [column, *(f"{name} (95% interval)" for name in example["metrics"])]
        yield _largest(header, groups, _with_intervals)


def _with_intervals(group: dict[str, Any]) -> list[str]:
    return [
        figure(value) + ("" if math.isnan(value) else f" ({span(**group['intervals'][name])})")
        for name, value in group["metrics"].items()
    ]


def _listing(
    title: str, records: dict[str, Any], keys: Sequence[str], titles: dict[str, str]
) -> list[str]:
    return _largest([title, *(titles[key] for key in keys)], records, partial(_cells, keys=keys))


def _largest(
    header: list[str], records: dict[str, Any], cells: Callable[[Any], list[str]]
) -> list[str]:
    largest = set(sorted(records, key=lambda name: -records[name]["rows"])[:_MOST_LISTED])
    body = ([name, *cells(record)] for name, record in records.items() if name in largest)
    lines = table([header, *body])
    if len(records) > _MOST_LISTED:
        lines.append(f"  These are the largest {_MOST_LISTED} of {len(records):,}; --json has all.")
    return lines


def _interval(value: float, low: float, high: float, result: dict[str, Any], sign: str = "") -> str:
    value_text, low_text, high_text = (figure(x, f"{sign}.4f") for x in (value, low, high))
    if math.isnan(low):
        return value_text
    return f"{value_text} (95% interval {low_text} to {high_text}, {_method(result)})"


def _method(result: dict[str, Any]) -> str:
    if result["resamples"]:
        return counted(result["resamples"], "resample")
    return str(_METHODS.get(result["method"], result["method"]))


def _cells(record: dict[str, Any], keys: Iterable[str]) -> list[str]:
    return [_cell(record, key) for key in keys]


def _cell(record: dict[str, Any], key: str) -> str:
    if key == "threshold":
        return _exact(record[key])  # rounded, it would not give these counts
    return _count(record[key]) if key in _COUNTS else figure(record[key], ".4f")


def _count(value: float) -> str:
    return f"{value:,}" if isinstance(value, int) else f"{value:,.10g}"


def _exact(value: float) -> str:
    return "undefined" if value != value else repr(value).removesuffix(".0")
