"""A failure to write loses nothing, and is never taken for a verdict."""

import os
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.cli.forms import TOO_FEW, csv
from tpfp._cli.messages import InputError
from tpfp._cli.writing import write_whole

resource = pytest.importorskip("resource")


@pytest.mark.parametrize("name", ["a.png", "a.svg", "a.pdf"])
def test_a_failed_plot_leaves_the_old_file(name, tpfp_on):
    assert tpfp_on(csv(), f"--plot={name}").code == 0
    old, before = Path(name).read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, before[1]))
    try:
        outcome = tpfp_on(None, f"--plot={name}")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert f"{name} cannot be written: File too large" in outcome.refusal
    assert (Path(name).read_bytes(), sorted(os.listdir())) == (old, [name, "p"])


def test_a_file_keeps_its_link_and_its_permissions(tmp_path):
    real, link = tmp_path / "real", tmp_path / "link"
    real.touch(0o600)
    link.symlink_to(real)
    write_whole(link, b"new")
    assert (link.is_symlink(), real.read_bytes(), real.stat().st_mode & 0o777) == (1, b"new", 0o600)


def test_a_pipe_is_written_to_and_a_folder_refused(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as stream:
        write_whole(pipe, b"new")
        assert stream.read() == b"new"
    with pytest.raises(InputError, match="cannot be written: Is a directory"):
        write_whole(tmp_path, b"new")


def test_what_xml_forbids_is_spelled_out_in_an_svg(tpfp_on):
    content = "label,s\ufffe,p\uffff\n\ufffe,1,\ufffe\nb,2,b\n"
    for options in (["--pred=p\uffff"], ["--score=s\ufffe", "--positive=b"]):
        assert tpfp_on(content, *options, "--plot=a.svg").code == 0
        assert ElementTree.parse("a.svg").getroot().tag.endswith("svg")


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        ("report - >&-", 2),
        ("report - 1</dev/null", 2),
        ("--help 1</dev/null", 2),
        ("report - -x 2</dev/null", 2),
        ("report - -x 2>&-", 2),
        ("report - '--require=ks>1' 2</dev/null", 2),
        ("report - --beta=1 --beta=2 2>&-", 2),
        ("--version 2>&-", 0),
    ],
)
def test_a_stream_that_cannot_be_written_is_an_error(arguments, code):
    command = ["sh", "-c", f'"$0" -m tpfp {arguments}', sys.executable]
    buffered = os.environ | {"PYTHONUNBUFFERED": ""}
    done = subprocess.run(command, input=csv(), capture_output=True, text=True, env=buffered)
    assert (done.returncode, "Usage" in done.stdout) == (code, False)
    assert len(done.stderr.removeprefix(TOO_FEW).splitlines()) == ("2" not in arguments)


def test_a_steps_summary_is_added_to(tmp_path, monkeypatch):
    summary, other = tmp_path / "summary", tmp_path / "other"
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(summary))
    for content in (b"first", b"second"):
        write_whole(summary, content)
        write_whole(other, content)
    assert (summary.read_bytes(), other.read_bytes()) == (b"first\n\nsecond", b"second")


def test_a_file_behind_standard_output_is_not_replaced(capfd):
    os.write(1, b"before ")
    write_whole(Path("/dev/stdout"), b"after")
    assert capfd.readouterr().out == "before after"
