import json
from pathlib import Path
from typing import NamedTuple

import pytest

from tpfp._cli import messages
from tpfp._cli.commands import run
from tpfp._cli.io import files, text, workbook


class Outcome(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        def refuse(constant):
            raise AssertionError(f"{constant} is not JSON")

        assert self.code in (0, 1), self.err
        return json.loads(self.out, parse_constant=refuse)

    @property
    def refusal(self):
        assert (self.code, self.out) == (2, ""), self.err
        assert "Traceback" not in self.err
        return self.err


@pytest.fixture
def tpfp_on(tmp_path, monkeypatch, capsys):
    """Run the command in this process, after writing `content` (if any) to the file `p`."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(messages, "_QUIET_SECONDS", 3600)  # or a busy machine shows progress

    def run_on(content, *options, command="report", files=("p",)):
        if content is not None:
            Path("p").write_bytes(content.encode() if isinstance(content, str) else content)
        return Outcome(run([command, *files, *options]), *capsys.readouterr())

    return run_on


@pytest.fixture(params=["one batch", "tiny batches"])
def any_batch_size(request, monkeypatch):
    """Put the edge of a batch after nearly every row, once the header has been seen."""
    if request.param == "tiny batches":
        whole_blocks = text.blocks

        def line_by_line(*arguments):
            for block in whole_blocks(*arguments):
                lines = block.data.splitlines(keepends=True)
                yield text.TextBlock(b"".join(lines[:4]), block.rows[:4])
                for at in range(4, len(lines)):
                    yield text.TextBlock(lines[at], block.rows[at : at + 1])

        monkeypatch.setattr(text, "blocks", line_by_line)
        monkeypatch.setattr(files, "PARQUET_PAGE_ROWS", 2)
        monkeypatch.setattr(workbook, "PAGE_ROWS", 2)
