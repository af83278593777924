"""Input past a limit is refused by a process whose time and memory are capped."""

import gzip
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.cli.forms import ROWS, TOO_FEW, csv, edited, jsonl, parquet, xlsx
from tpfp._cli.io import json_lines, reader, source
from tpfp._cli.messages import LONGEST_SHOWN
from tpfp._cli.options import NUMBER_LIMIT

CPU_SECONDS, MEMORY_KIB = 15, 1_000_000
MILLION = "7" * 10**6
HEADER = gzip.compress(csv().encode())


def flood(line, start=HEADER):
    return start + gzip.compress(line * 10**6) * 100


def huge_cell():
    return edited(xlsx(a=[*ROWS, [1, 1, "@"]]), old=b"@", new=b"7" * 50_000_000)


REFUSED = {
    "digits": (lambda: csv() + f"1,{MILLION}\n", "", "row 10, column 'score': '777"),
    "a group": (lambda: csv(note="a") + f"1,1,{MILLION}\n", "--by=note", "limit of 32,767"),
    "columns": (lambda: "label,score" + "," * 10**7, "", "limit of 1,000,000 columns"),
    "blank lines": (lambda: flood(b"\n"), "", "limit of 2,000,000 empty rows"),
    "blank lines in JSON": (
        lambda: flood(b"\n", gzip.compress(jsonl().encode())), "", "limit of 2,000,000 empty rows",
    ),
    "blank lines in quotes": (
        lambda: flood(b"\n", HEADER + gzip.compress(b'1,"')), "", "row 10: a quote opens here",
    ),
    "a far row": (
        lambda: edited(xlsx(a=ROWS), old=b'<row r="9"', new=b'<row r="2000000000"'),
        "",
        "past Excel's limit of 1,048,576",
    ),
    "a huge cell": (huge_cell, "", "over the limit of 200 times its packed size"),
    "a long option": (csv, "--threshold=" + "7" * 5000, "limit of 1,000 characters"),
}  # fmt: skip


@pytest.mark.skipif(sys.platform != "linux", reason="the caps are Linux's")
@pytest.mark.parametrize("case", REFUSED)
def test_the_refusal_is_quick_and_small(case, tmp_path):
    make, options, message = REFUSED[case]
    content, path = make(), tmp_path / "p"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    capped = f'ulimit -t {CPU_SECONDS}; ulimit -d {MEMORY_KIB}; exec "$@"'
    # Each thread reserves memory, and compiling takes time, whatever the input.
    plain = {"NUMBA_DISABLE_JIT": "1", "NUMBA_NUM_THREADS": "2", "OMP_NUM_THREADS": "1"}
    done = subprocess.run(
        ["sh", "-c", capped, "sh", sys.executable, "-m", "tpfp", "report", path, *options.split()],
        capture_output=True,
        text=True,
        env=os.environ | plain | {"ARROW_DEFAULT_MEMORY_POOL": "system"},
    )
    assert (done.returncode, done.stdout, message in done.stderr) == (2, "", True), done.stderr
    assert len(done.stderr) < 500


@pytest.mark.parametrize("form", ["CSV", "JSON Lines", "Parquet"])
def test_the_limit_on_a_number_is_exact(form, tpfp_on):
    def saved(digits):
        return {
            "CSV": csv() + f"1,{digits}\n",
            "JSON Lines": jsonl() + f'{{"label": 1, "score": {digits}}}\n',
            "Parquet": parquet(score=[digits, *"1111111"]),
        }[form]

    longest = "7" * NUMBER_LIMIT
    assert (
        tpfp_on(saved(longest), "--json", f"--threshold={longest}").json["models"]["score"]["tp"]
        == 1
    )
    assert "is over the limit of 1,000 characters" in tpfp_on(saved(longest + "7")).refusal


def test_a_long_name_is_whole_in_json_and_shortened_elsewhere(tpfp_on):
    name = "é" * (source.NAME_LIMIT - 3) + "end"
    content = f"label,pred\na,a\n{name},{name}\n"
    assert (
        name
        in tpfp_on(content, "--json", "--label=label", "--by=label").json["models"]["pred"][
            "groups"
        ]
    )
    text = tpfp_on(content, "--label=label", "--by=label", "--plot=a.svg").out
    assert ("ééend" in text, max(map(len, text.splitlines())) < 3 * LONGEST_SHOWN) == (True, True)
    assert "é" * LONGEST_SHOWN not in Path("a.svg").read_text("utf-8")
    assert "row 3, column 'label'" in tpfp_on(content.replace("end", "ends")).refusal


def test_empty_rows_between_real_ones_have_no_limit(tpfp_on, monkeypatch):
    monkeypatch.setattr(reader, "EMPTY_ROW_LIMIT", 5)
    assert tpfp_on(csv() + "\n" * 80, "--json").json["rows"] == 8
    assert "empty rows, with only 8 other rows" in tpfp_on(csv() + "\n" * 81).refusal


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--threshold=1e999", "beyond the range of float64"),
        ("--require=rows<1e999", "beyond the range of float64"),
        ("--require=rows<" + "9" * 5000, "limit of 1,000 characters"),
        (f"--beta={10**400}", "below 1e300"),
        ("--beta=1e-999", "above 0"),
    ],
    ids=lambda text: text[:20],
)
def test_an_absurd_option_is_refused(option, message, tpfp_on):
    assert message in tpfp_on(csv(), option).refusal


@pytest.mark.parametrize(
    ("beta", "rate"),
    [("9e299", "recall"), (10**299, "recall"), ("1e-300", "precision")],
    ids=range(3),
)
def test_an_extreme_option_within_the_limits_is_right(beta, rate, tpfp_on):
    outcome = tpfp_on(csv(), f"--beta={beta}", f"--threshold={-(10**400)}", "--plot=a.svg")
    assert outcome.err == TOO_FEW
    model = tpfp_on(csv(), "--json", f"--beta={beta}").json["models"]["score"]
    assert model["fbeta"] == model[rate]


def test_the_manual_states_every_limit():
    manual = (Path(__file__).parents[2] / "docs" / "cli.md").read_text("utf-8")
    values = [value for name, value in vars(source).items() if name.endswith("_LIMIT")]
    values += NUMBER_LIMIT, LONGEST_SHOWN, json_lines.KEY_ROWS, json_lines.KEY_BYTES
    assert not [value for value in values if f" {value:,} " not in manual]
