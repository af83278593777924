"""The command as a process of its own, and the examples in its manual."""

import doctest
import gzip
import json
import os
import re
import shlex
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from tests.cli.forms import ROWS, TOO_FEW, csv, parquet, xlsx
from tpfp._cli.commands import tpfp
from tpfp._cli.io.header import LABEL_NAMES, MODEL_NAMES
from tpfp._cli.io.source import LINE_LIMIT

ROOT = Path(__file__).resolve().parents[2]
PAGES = "README.md", "docs/cli.md", "docs/gate.md", "docs/tracking.md"
MANUAL = "".join((ROOT / name).read_text() for name in PAGES)
EXAMPLES = re.findall(r"^\$ tpfp (.*)\n((?:(?!\$ |```).*\n)*)", MANUAL, re.MULTILINE)
COMMAND = sys.executable, "-m", "tpfp"
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
posix_only = pytest.mark.skipif(os.name != "posix", reason="signals")


def run(*arguments, content=b"", **variables):
    return subprocess.run(
        [*COMMAND, *arguments], input=content, capture_output=True, env=os.environ | variables
    )


@pytest.mark.parametrize(
    "content",
    [gzip.compress(csv().encode()), parquet(), xlsx(a=ROWS)],
    ids=["gzip", "Parquet", "xlsx"],
)
def test_standard_input(content):
    done = run("report", "-", "--json", content=content)
    assert (done.returncode, done.stderr) == (0, TOO_FEW.encode())
    assert json.loads(done.stdout)["models"]["score"]["roc_auc"] == 29 / 32


@pytest.mark.parametrize(("option", "code"), [("--require=ks>0.9", 1), ("--score=x", 2), ("-x", 2)])
def test_exit_codes(option, code):
    done = run("report", "-", option, content=csv().encode())
    assert (done.returncode, bool(done.stdout), bool(done.stderr)) == (code, code == 1, True)
    assert b"Traceback" not in done.stderr


def test_help_imports_nothing_slow():
    done = run("report", "--help", PYTHONPROFILEIMPORTTIME="1")
    assert (done.returncode, b"--require" in done.stdout, b"click" in done.stderr) == (
        0,
        True,
        True,
    )
    assert not re.search(rb"numba|pyarrow|matplotlib", done.stderr)


def test_output_survives_an_encoding_that_lacks_a_name():
    done = run(
        "report", "-", "--by=note", content=csv(note="北").encode(), PYTHONIOENCODING="cp1252"
    )
    assert (done.returncode, rb"\u5317" in done.stdout) == (0, True)


@posix_only
def test_a_closed_pipe_ends_it_quietly():
    with subprocess.Popen([*COMMAND, "report", "-"], **PIPES) as process:
        process.stdout.close()
        process.stdin.write(csv().encode())
        process.stdin.close()
        assert (process.stderr.read(), process.wait()) == (TOO_FEW.encode(), -signal.SIGPIPE)


@posix_only
@pytest.mark.filterwarnings("ignore:os.fork:RuntimeWarning")  # from JAX, if another test loaded it
def test_ctrl_c_ends_it_quietly():
    def as_in_the_foreground():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    command = [*COMMAND, "report", "-"]
    with subprocess.Popen(command, preexec_fn=as_in_the_foreground, **PIPES) as process:
        process.stdin.write(b"label,score\n" + b"1,0.5\n" * 100_000)  # returns once it is reading
        process.stdin.flush()
        process.send_signal(signal.SIGINT)
        assert (process.stderr.read(), process.wait()) == (b"", -signal.SIGINT)


def test_an_endless_line_is_refused_without_waiting_for_its_end():
    with subprocess.Popen([*COMMAND, "report", "-"], bufsize=0, **PIPES) as process:
        with suppress(BrokenPipeError):
            process.stdin.write(b"x" * 2 * LINE_LIMIT)
        assert process.wait() == 2
        assert b"standard input, row 1: the line is over the limit" in process.stderr.read()


@pytest.mark.parametrize(("arguments", "output"), EXAMPLES, ids=[line for line, _ in EXAMPLES])
def test_the_manual_shows_what_is_printed(arguments, output, tpfp_on):
    Path("examples").symlink_to(ROOT / "examples")
    command, *options = shlex.split(arguments)
    outcome = tpfp_on(None, *options, command=command, files=())
    assert doctest.OutputChecker().check_output(output, outcome.out + outcome.err, doctest.ELLIPSIS)


def test_the_manual_is_complete():
    options = {name for one in tpfp.commands.values() for p in one.params for name in p.opts}
    names = {*options, *LABEL_NAMES, *sum(MODEL_NAMES, ())} - {"files"}
    assert EXAMPLES
    assert not [name for name in names if not re.search(f"`{name}[` ]", MANUAL)]
    assert f"{LINE_LIMIT:,}" in MANUAL
