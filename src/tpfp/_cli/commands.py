"""The commands and their exit codes. Whatever is slow to import waits until one runs."""

import sys
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import click

from tpfp import __version__, list_metrics
from tpfp._cli import render
from tpfp._cli.messages import InputError, printable, quoted, said, say
from tpfp._cli.options import (
    MODEL_KINDS,
    ColumnKey,
    Request,
    margin_entry,
    margin_of,
    metric_name,
    output_path,
    positive_number,
    repeated_option,
    request_of,
    shared_options,
    single_option,
)
from tpfp._cli.outputs import Outputs
from tpfp._cli.render import CommandResult, DisplayTable
from tpfp._cli.requirements import Requirement, options_required, parse_requirement
from tpfp._inference.data import require_direction
from tpfp._inputs.messages import near_misses, needs_extra, spelling
from tpfp._runtime import jit
from tpfp._table import select
from tpfp._table.registry import single_metric

PASSED, FAILED, BAD_INPUT = 0, 1, 2
# What the library's messages call each of its arguments, when the command is the caller.
_SPELLING = {
    "y_true": "the label column",
    "y_score": "the column",
    "pos_label": "--positive",
    "sample_weight": "--weight",
    "threshold": "--threshold",
    "margin": "--margin",
    "metrics": "--metric",
    "exclude_classes": "--exclude-class",
    "logits=True": "--logits",
    "tpfp.bands()": "--bands",
    "list_metrics()": "'tpfp metrics'",
    "compare()": "'tpfp compare' of two models, without --fail-if-worse,",
    # Advice that no option can follow is left out.
    ", or logits=False to rank each column as it is": "",
    ", or predicted labels as integers or text": "",
}


def _metric_option(text: str) -> Callable[[Any], Any]:
    return repeated_option("--metric", "metrics", type=metric_name, metavar="NAME", help=text)


_margin_option = click.option(
    "--margin",
    "margins",
    type=margin_entry,
    metavar="[METRIC=]X",
    multiple=True,
    help="The loss that is tolerated: 0.002 in a metric's own units, or 1% of its old value. "
    "By default 0. Repeat it for single metrics, as in log_loss=1%.",
)


def _show_version(context: click.Context, _: click.Parameter, wanted: bool) -> None:
    if wanted:
        click.echo(f"tpfp, version {__version__}\n{jit.status()}".strip())
        context.exit()


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.option(
    "--version",
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=_show_version,
    help="Show the version, and anything that slows this installation, and exit.",
)
def tpfp() -> None:
    """Exact classification metrics from files of predictions.

    FILE is CSV, TSV or JSON Lines (compressed or not), Parquet, a folder of Parquet files, xlsx, or
    - for standard input. The exit code is 0 if all is well, 1 if a requirement or a check fails,
    and 2 for bad input.
    """


@tpfp.command()
@shared_options
@_metric_option("Also give this metric, with its interval. Repeatable.")
@repeated_option("--by", help="Also report on each group in this column. Repeatable.")
@single_option(
    "--beta",
    type=positive_number,
    default="1",
    metavar="X",
    help="The beta of the F-score, which the best threshold maximises; by default 1.",
)
@click.option(
    "--require",
    "requirements",
    type=parse_requirement,
    metavar="RULE",
    multiple=True,
    help="Exit 1 unless every model meets a rule such as 'roc_auc>=0.8'. Repeatable.",
)
def report(
    beta: float,
    requirements: Sequence[Requirement],
    **options: Any,
) -> int:
    """Measure each model in the files.

    Repeat --score, --pred or --class-scores for more models. Columns with obvious names, such as
    label and score, need no option.
    """
    outputs = Outputs.taken_from(options)
    request = request_of(options | options_required(requirements, Request(**options)))
    with needs_extra("cli"):
        from tpfp._cli.report import run_report

    return _deliver(run_report(request, beta, requirements, outputs.draws), outputs)


@tpfp.command()
@single_option("--baseline", metavar="FILE", help="The old model's predictions, if not in FILE.")
@shared_options
@_metric_option("The metric to compare; by default the ROC AUC, for scores.")
@click.option(
    "--fail-if-worse",
    is_flag=True,
    help="Exit 1 if the 95% interval shows the new model to be worse, or is undefined.",
)
def compare(baseline: str | None, fail_if_worse: bool, **options: Any) -> int:
    """Test a new model against an old one in the same files, or rank more than two.

    Give --score, --pred or --class-scores for each model, the old one first. With --baseline,
    each file holds one model, as for check.
    """
    outputs = Outputs.taken_from(options, baseline)
    request = request_of(options)
    old = None
    if baseline is not None:
        request, old = _new_and_old(request, baseline)
    elif len(_of_one_kind(request)) < 2:
        raise click.UsageError(
            "Give --score twice: the old model's column, then the new one's. If the old model is "
            "in another file, pass --baseline."
        )
    if len(request.metrics) > 1:
        raise click.UsageError("compare takes one --metric. 'tpfp check' tests several at once.")
    for name in request.metrics:
        single_metric(name)
    if fail_if_worse and len(request.models) > 2:
        raise click.UsageError("--fail-if-worse needs two models: the old one, then the new one.")
    if fail_if_worse or len(request.models) > 2:
        _require_directions(request)
    with needs_extra("cli"):
        from tpfp._cli.compare import run_compare

    return _deliver(run_compare(request, old, fail_if_worse), outputs)


@tpfp.command()
@single_option("--baseline", metavar="FILE", required=True, help="The old model's predictions.")
@shared_options
@_metric_option("A metric to check; by default those that suit the predictions. Repeatable.")
@repeated_option("--by", help="Also check each slice of this column. Repeatable.")
@repeated_option("--bands", help="Also check each of ten bands of this number or time. Repeatable.")
@single_option(
    "--depth",
    type=click.IntRange(1, 2),
    default="1",
    metavar="N",
    help="2 also checks each pair of the columns of --by and --bands.",
)
@_margin_option
@click.option(
    "--strict",
    is_flag=True,
    help="Also fail unless a loss greater than the margin is ruled out on all rows.",
)
@single_option("--junit", type=output_path, metavar="FILE", help="Write JUnit XML.")
def check(
    baseline: str,
    margins: Sequence[tuple[str, float | str]],
    strict: bool,
    depth: int,
    **options: Any,
) -> int:
    """Exit 1 if the model in FILE is worse than the baseline, overall or in any slice.

    If the two name the model's column differently, give --score, --pred or --class-scores twice:
    for the baseline, then for FILE.
    """
    outputs = Outputs.taken_from(options, baseline)
    request = request_of(options)
    requests = _new_and_old(request, baseline)
    _require_directions(request)
    if depth > max(1, len(request.named("by", "bands"))):
        raise click.UsageError("--depth 2 checks pairs: name two columns with --by or --bands.")
    with needs_extra("cli"):
        from tpfp._cli.check import run_check

    result = run_check(*requests, margin_of(margins), strict, depth)
    # The text ends with the failure.
    return _deliver(result, outputs, say_failures=outputs.as_json)


@tpfp.command()
@single_option("--period", metavar="COL", required=True, help="Each row's day, time or number.")
@single_option(
    "--every",
    type=click.Choice(["hour", "day", "week", "month"], case_sensitive=False),
    help="Round the times down to periods of this length.",
)
@shared_options
@_metric_option("A metric to follow; by default those that suit the predictions. Repeatable.")
@repeated_option("--by", help="Also follow each slice of this column. Repeatable.")
@repeated_option("--bands", help="Also follow each of ten bands of this number. Repeatable.")
@_margin_option
def track(margins: Sequence[tuple[str, float | str]], **options: Any) -> int:
    """Measure each period, and exit 1 while a lasting loss is in force, overall or in any slice.

    An empty label is one that has not arrived yet. Without labels, pass --metric positive_rate.
    """
    outputs = Outputs.taken_from(options)
    request = request_of(options)
    if options["period"] in request.names("by", "bands"):
        raise click.UsageError("--by and --bands cannot name the column of --period.")
    with needs_extra("cli"):
        from tpfp._cli.track import run_track

    request = replace(request, by=(options["period"], *request.by))
    result = run_track(request, margin_of(margins))
    return _deliver(result, outputs, say_failures=outputs.as_json)


@tpfp.command()
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def metrics(as_json: bool) -> int:
    """List the names that --metric takes."""
    rows = render.records(list_metrics())
    better = {True: "higher", False: "lower", None: ""}
    lines = [["Name", "Better", "Meaning"]]
    for row in rows:
        name = row["name"] + " *" * row["averages"]
        lines.append([name, better[row["higher_is_better"]], row["description"]])
    notes = [
        "A number after @ is an example.",
        "* Also takes _macro, _micro or _weighted, before any @.",
        "  A name such as f1/cat is for one class, and f1_per_class gives those of all classes.",
    ]
    body = [[DisplayTable(lines, left=3)]]
    return _deliver(CommandResult({"metrics": rows}, body=body, notes=notes), Outputs(as_json))


def _deliver(result: CommandResult, outputs: Outputs, say_failures: bool = True) -> int:
    """Write a result, and return the exit code."""
    outputs.write(result)
    for failure in result.failures if say_failures else ():
        say(failure)
    return FAILED if result.failures else PASSED


def _new_and_old(request: Request, baseline: str) -> tuple[Request, Request]:
    if len(columns := _of_one_kind(request)) > 2:
        raise click.UsageError(
            "--baseline takes one model a file. 'tpfp compare' ranks several in one file."
        )
    old: dict[str, Any] = {kind: (name,) for kind, name in columns[:1]}
    new: dict[str, Any] = {kind: (name,) for kind, name in columns[-1:]}
    return replace(request, **new), replace(request, files=(baseline,), **old)


def _of_one_kind(request: Request) -> list[ColumnKey]:
    models = request.named(*MODEL_KINDS)
    if len({kind for kind, _ in models}) > 1:
        raise click.UsageError(
            "Give all models as --score, all as --pred or all as --class-scores."
        )
    return models


def _require_directions(request: Request) -> None:
    """Refuse a metric that cannot judge a model now, rather than after a long read."""
    if request.metrics:
        require_direction(select(request.metrics))


def run(arguments: Sequence[str]) -> int:
    """Return the exit code. Only a verdict gives 1, so that CI never takes a crash for one."""
    said.clear()
    with suppress(InputError, OSError):  # from standard error itself, so nothing can be said
        return _run_or_explain(arguments)
    return BAD_INPUT


def _with_apt_advice(error: click.ClickException) -> click.ClickException:
    """Offer only what a slip of the keys could explain. Click takes --cluster for --query."""
    if not isinstance(error, click.NoSuchOption) or error.ctx is None:
        return error
    typed = error.option_name
    options = {name: _option_names(command) for name, command in tpfp.commands.items()}
    if owners := [f"'tpfp {name}'" for name, own in options.items() if typed in own]:
        advice = f" It belongs to {' and '.join(owners)}."
    else:
        known = {name.lstrip("-"): name for name in _option_names(error.ctx.command)}
        near = near_misses(typed.lstrip("-").lower().replace("_", "-"), known)
        advice = f" Did you mean {known[near[0]]}?" if near else ""
    return click.UsageError(f"No such option {printable(quoted(typed))}.{advice}", error.ctx)


def _option_names(command: click.Command) -> list[str]:
    return [name for option in command.params for name in option.opts if name.startswith("-")]


def _run_or_explain(arguments: Sequence[str]) -> int:
    try:
        if sys.stdout is None:  # click would drop the result
            raise InputError("standard output is closed.")
        with spelling(_SPELLING):
            return int(tpfp.main(arguments, "tpfp", standalone_mode=False, obj=arguments))
    except click.ClickException as error:
        if sys.stderr is not None:
            _with_apt_advice(error).show()
    except (InputError, ModuleNotFoundError, OSError, ValueError) as error:
        say(str(error))
    except MemoryError:
        say("out of memory.")
    except SystemExit as stop:  # click exits 1 for a broken pipe, where no signal ends us first
        return BAD_INPUT if stop.code else PASSED
    except Exception:
        click.echo(traceback.format_exc(), err=True, nl=False)
    return BAD_INPUT
