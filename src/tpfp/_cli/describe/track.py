"""What `tpfp track` says."""

from collections.abc import Iterable, Sequence

import numpy as np

import tpfp
from tpfp._cli.describe.terms import definitions
from tpfp._cli.measuring import higher_is_better
from tpfp._cli.messages import counted, quoted, shown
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
    Row,
    form_for,
    format_value,
    status_of,
)
from tpfp._results.history import (
    LossRow,
    alerts_of,
    caveats_of,
    losses_of,
    period_names,
    series_names,
    slices_of,
    verdict_of,
)

_MOST_ALERTS = 30
_MOST_HIGHLIGHTS = 3
_RECENT = 7  # periods in the text
_MOST_METRICS = 8  # as columns or pictures
_METHOD = (
    "After each period, every split of the past into a before and an after was tested. The spread "
    "comes from the series itself, so periods may differ by more than their rows explain.",
    "A steady model raises any alert in at most 5% of histories, over all metrics, slices and "
    "periods together. Before and after are as they were known when the loss was noticed.",
    "A band is the 95% interval of each period's own rows.",
)


def describe_track(history: tpfp.History, fields: Json, source: Sequence[str]) -> CommandResult:
    def pictures() -> list[Picture]:
        from tpfp._cli import figures

        return figures.history(history, _MOST_METRICS)

    when = period_names(history)
    span = f"{counted(len(when), fields['every'] or 'period')} by {quoted(fields['period'])}"
    verdict, caveats = verdict_of(history), caveats_of(history)
    is_open = not history.tested.all() or history.waiting[:, -1].any()
    lasting = [alert for alert in alerts_of(history) if not alert.until]
    return CommandResult(
        fields,
        [*source, f"Model {quoted(fields['model'])}; {span}, from {when[0]} to {when[-1]}"],
        [*_alerts(history), [Heading("Periods, on all rows"), _periods(history)]],
        conclusion=[*verdict, *caveats],
        failures=[] if history.passed else [" ".join(verdict)],
        status=status_of(
            history.passed, ", but not all was judged" * bool(is_open and history.passed)
        ),
        pictures=pictures,
        headline=_headline(history, lasting),
        highlights=_highlights(history, lasting),
        method=[*_METHOD, *definitions(dict.fromkeys(history.metric.tolist()))],
    )


def _headline(history: tpfp.History, lasting: Sequence[LossRow]) -> str:
    if not lasting:
        return "No loss is in force" if history.tested.any() else "Too few periods to tell"
    since = period_names(history)[min(alert.since for alert in lasting)]
    is_worse = any(higher_is_better(history.metric[one.series]) is not None for one in lasting)
    where = slices_of(history)[lasting[0].series] if len(lasting) == 1 else None
    headline = f"The model has {'been worse' if is_worse else 'changed'} since {since}"
    return f"{headline}, in {shown(where)}" if where else headline


def _highlights(history: tpfp.History, lasting: Sequence[LossRow]) -> list[Highlight]:
    names = series_names(history)
    highlights = []
    for alert in lasting[:_MOST_HIGHLIGHTS]:
        before, after = _levels(alert)
        way = "down" if alert.after < alert.before else "up"
        highlights.append(Highlight(shown(names[alert.series]), after, f"{way} from {before}"))
    return highlights


def _levels(loss: LossRow) -> tuple[str, str]:
    form = form_for(loss.after - loss.before)
    return format_value(loss.before, form), format_value(loss.after, form)


def _periods(history: tpfp.History) -> DisplayTable:
    overall = np.flatnonzero([key is None for key in history.key])[:_MOST_METRICS]
    waiting = history.waiting[overall].sum(axis=0)
    when = period_names(history)
    shares = history.labelled[0]
    has_gaps = 0 < shares.mean() < 1

    def lines(periods: Iterable[int]) -> Iterable[Row]:
        for at in periods:
            share = f"{np.floor(shares[at] * 1000) / 1000:.1%}"
            labelled = Marked(f"{share}, waiting", "doubtful") if waiting[at] else share
            values = map(format_value, history.value[overall, at].tolist())
            yield [when[at], f"{history.rows[0, at]:,}", *[labelled] * int(has_gaps), *values]

    header = ["Period", "Rows", *["Labelled"] * int(has_gaps), *history.metric[overall].tolist()]
    count = len(history.periods)
    note = f"These are the last {_RECENT}; --json has all, and each slice."
    every = Omitted(count, lambda: lines(reversed(range(count))), note)
    recent = lines(range(count)[-_RECENT:])
    return DisplayTable([header, *recent], omitted=every if count > _RECENT else None)


def _alerts(history: tpfp.History) -> list[Paragraph]:
    if not (alerts := alerts_of(history)):
        return []
    slices = slices_of(history)
    when = period_names(history)
    sizes = np.bincount([loss.alert for loss in losses_of(history)])

    def lines(chosen: Iterable[LossRow]) -> Iterable[Row]:
        for alert in chosen:
            since, noticed, until = (when[at] for at in (alert.since, alert.noticed, alert.until))
            state = (
                Marked(f"repaired {until}", "good") if alert.until else Marked("IN FORCE", "bad")
            )
            series = history.metric.item(alert.series), slices[alert.series] or "overall"
            yield [state, *series, since, noticed, *_levels(alert), f"{sizes[alert.alert] - 1:,}"]

    alerts.sort(key=lambda alert: bool(alert.until))
    header = ["State", "Metric", "Slice", "Since", "Noticed", "Before", "After", "Other series"]
    note = f"These are the first {_MOST_ALERTS}; --json has all."
    every = Omitted(len(alerts), lambda: lines(alerts), note)
    table = DisplayTable(
        [header, *lines(alerts[:_MOST_ALERTS])],
        left=5,
        omitted=every if len(alerts) > _MOST_ALERTS else None,
    )
    return [[Heading("Alerts"), table, "Other series counts the losses that an alert explains."]]
