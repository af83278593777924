"""Which files the arguments mean."""

from pathlib import Path

import pytest

from tests.cli.forms import csv, parquet

CLEAN = csv()


def test_files_must_agree_and_exist(tpfp_on):
    Path("other").write_text(csv(header=["label", "prob"]))
    assert "other: there is no column 'score'" in tpfp_on(CLEAN, files=["p", "other"]).refusal
    assert "./p is given twice" in tpfp_on(CLEAN, files=["p", "./p"]).refusal
    assert "gone: No such file" in tpfp_on(CLEAN, files=["p", "gone"]).refusal
    assert "has no Parquet file" in tpfp_on(CLEAN, files=["."]).refusal


def test_a_folder_is_its_parquet_files_with_their_partitions(tpfp_on):
    for name in ("day=1/a.parquet", "day=2/b.PARQUET", "_tmp/c.parquet", "_SUCCESS", "notes.txt"):
        Path("out", name).parent.mkdir(parents=True, exist_ok=True)
        Path("out", name).write_bytes(parquet())
    outcome = tpfp_on(None, "--json", "--by=day", files=["out"])
    groups = outcome.json["models"]["score"]["groups"]
    assert {name: group["rows"] for name, group in groups.items()} == {"1": 8, "2": 8}
    assert "left out 1 file not named as Parquet: 'out/notes.txt'" in outcome.err


def test_wildcards_are_expanded_unless_a_file_has_that_name(tpfp_on):
    for name in ("a[1].csv", "a[2].csv", "a1.csv"):
        Path(name).write_text(CLEAN)
    for pattern, rows in {"*.csv": 24, "a[?].csv": 16, "a[1].csv": 8}.items():
        assert tpfp_on(None, "--json", files=[pattern]).json["rows"] == rows
    assert "*.tsv: " in tpfp_on(None, files=["*.tsv"]).refusal


@pytest.mark.parametrize("folder", ["lake", "lake/t", "lake/t/data/day=1"])
@pytest.mark.parametrize(
    ("marker", "name"),
    [
        ("_delta_log/0.json", "Delta"),
        ("metadata/v1.metadata.json", "Iceberg"),
        (".hoodie/hoodie.properties", "Hudi"),
        ("snapshot/snapshot-1", "Paimon"),
    ],
)
def test_a_table_format_is_not_a_plain_folder(marker, name, folder, tpfp_on):
    for path in (Path("lake/t", marker), Path("lake/t/data/day=1/a.parquet")):
        path.parent.mkdir(parents=True)
        path.write_bytes(parquet())
    assert name in tpfp_on(None, files=[folder]).refusal.partition(" is ")[2]
    outcome = tpfp_on(None, files=[f"{folder}/**/*.parquet"])
    assert (outcome.code, name in outcome.err.partition(" is ")[2]) == (0, True)
