"""The commands and their exit codes. Whatever is slow to import waits until one runs."""

import json
import math
import sys
import traceback
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from tpfp import __version__, list_metrics
from tpfp._cli import layout
from tpfp._cli.messages import InputError, say
from tpfp._cli.options import (
    metric_name,
    positive_number,
    repeated_option,
    request_of,
    shared_options,
    single_option,
)
from tpfp._cli.requirements import Requirement, check, metrics_required, parse_requirement
from tpfp._inputs.extras import needs_extra
from tpfp._runtime.sources import why_not_precompiled

PASSED, FAILED, BAD_INPUT = 0, 1, 2


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(f"{__version__}\n{why_not_precompiled()}".strip(), prog_name="tpfp")
def tpfp() -> None:
    """Exact classification metrics from files of predictions.

    FILE is CSV, TSV or JSON Lines (compressed or not), Parquet, a folder of Parquet files, xlsx, or
    - for standard input. The exit code is 0 if all is well, 1 if a requirement fails and 2 for bad
    input.
    """


@tpfp.command()
@shared_options
@repeated_option(
    "--metric",
    "metrics",
    type=metric_name,
    metavar="NAME",
    help="Also give this metric, with its interval. Repeatable.",
)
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
    as_json: bool,
    plot: Path | None,
    **options: Any,
) -> int:
    """Measure each model in the files.

    Repeat --score, --pred or --class-scores for more models. Columns with obvious names, such as
    label and score, need no option.
    """
    request = request_of(options)
    needed = [*request.metrics, *metrics_required(requirements, request)]
    request = replace(request, metrics=tuple(dict.fromkeys(needed)))
    with needs_extra("cli"):
        from tpfp._cli.report import make_report

    result = make_report(request, beta, plot)
    checks = result["requirements"] = check(requirements, result)
    _print(result if as_json else layout.report(result))
    failures = [layout.verdict(one) for one in checks if not one["passed"]]
    return _exit_code(failures)


@tpfp.command()
@shared_options
@click.option(
    "--fail-if-worse",
    is_flag=True,
    help="Exit 1 if the 95% interval of new minus old lies below 0, or is undefined.",
)
def compare(fail_if_worse: bool, as_json: bool, plot: Path | None, **options: Any) -> int:
    """Test whether a new model's ROC AUC differs from an old one's."""
    if len(options["scores"]) != 2:
        raise click.UsageError("Give --score twice: the old model's column, then the new one's.")
    with needs_extra("cli"):
        from tpfp._cli.comparison import make_comparison

    result = make_comparison(request_of(options), plot)
    _print(result if as_json else layout.comparison(result))
    failed = fail_if_worse and result["verdict"] in ("worse", None)
    return _exit_code([f"FAILED  {layout.conclusion(result)}"] if failed else [])


@tpfp.command()
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def metrics(as_json: bool) -> int:
    """List the names that --metric takes."""
    columns = {key: column.tolist() for key, column in list_metrics().items()}
    rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    _print({"metrics": rows} if as_json else layout.metrics(rows))
    return PASSED


def run(arguments: Sequence[str]) -> int:
    """Return the exit code. Only a verdict gives 1, so that CI never takes a crash for one."""
    with suppress(InputError, OSError):  # from standard error itself, so nothing can be said
        return _run_or_explain(arguments)
    return BAD_INPUT


def _run_or_explain(arguments: Sequence[str]) -> int:
    try:
        if sys.stdout is None:  # click would drop the result
            raise InputError("standard output is closed.")
        return int(tpfp.main(arguments, "tpfp", standalone_mode=False))
    except click.ClickException as error:
        if sys.stderr is not None:
            error.show()
    except (InputError, ModuleNotFoundError, OSError, ValueError) as error:
        say(str(error))
    except MemoryError:
        say("out of memory.")
    except SystemExit as stop:  # click exits 1 for a broken pipe, where no signal ends us first
        return BAD_INPUT if stop.code else PASSED
    except Exception:
        click.echo(traceback.format_exc(), err=True, nl=False)
    return BAD_INPUT


def _print(result: dict[str, Any] | str) -> None:
    if not isinstance(result, str):
        result = json.dumps(_finite(result), indent=2, allow_nan=False)
    try:
        click.echo(result)
    except OSError as error:
        raise InputError(f"standard output cannot be written: {error.strerror}.") from None


def _finite(value: Any) -> Any:
    """Replace NaN and the infinities, which JSON lacks, by null."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list):
        return [*map(_finite, value)]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _exit_code(failures: list[str]) -> int:
    for failure in failures:
        say(failure)
    return FAILED if failures else PASSED
