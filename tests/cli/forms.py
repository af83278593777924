"""One small table, and ways to save it."""

import io
import json
import re
import zipfile

import openpyxl
import pyarrow as pa
import pyarrow.parquet

LABELS = [1, 1, 0, 1, 0, 0, 1, 0]
SCORES = [0.5, 0.875, 0.3, 0.7, 0.7, 0.07, 1.0, 0.0]
ROWS = [["label", "score"], *map(list, zip(LABELS, SCORES, strict=True))]
TOO_FEW = (  # all that a report on this table says on standard error
    "tpfp: 'score': The confidence interval is not to be trusted: "
    "the positives are in only 4 rows.\n"
)


def csv(label=str, score=str, separator=",", header=ROWS[0], note=None):
    rows = [header, *([label(y), score(x)] for y, x in ROWS[1:])]
    if note is not None:
        rows = [[*row, note if i else "note"] for i, row in enumerate(rows)]
    return "".join(separator.join(row) + "\n" for row in rows)


def jsonl(label=int, score=float):
    return "".join(json.dumps({"label": label(y), "score": score(x)}) + "\n" for y, x in ROWS[1:])


def parquet(**columns):
    saved = io.BytesIO()
    pyarrow.parquet.write_table(pa.table({"label": LABELS, "score": SCORES} | columns), saved)
    return saved.getvalue()


def xlsx(**sheets):
    book, saved = openpyxl.Workbook(write_only=True), io.BytesIO()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(saved)
    return saved.getvalue()


def edited(book, part="xl/worksheets/sheet1.xml", *, old, new):
    """Replace some of a workbook's XML, to make what other programs write."""
    saved = io.BytesIO()
    with (
        zipfile.ZipFile(io.BytesIO(book)) as before,
        zipfile.ZipFile(saved, "w", zipfile.ZIP_DEFLATED) as after,
    ):
        for name in before.namelist():
            content, count = before.read(name), 1
            if name == part:
                content, count = re.subn(old, new, content)
            assert count
            after.writestr(name, content)
    return saved.getvalue()


def merged(rows, *ranges):
    book, saved = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    for cells in ranges:
        book.active.merge_cells(cells)
    book.save(saved)
    return saved.getvalue()


def with_row_names(content, separator, quote='"'):
    header, *lines = content.splitlines(keepends=True)
    return header + "".join(f"{quote}{i}{quote}{separator}{x}" for i, x in enumerate(lines, 1))


def zipped(**members):
    saved = io.BytesIO()
    with zipfile.ZipFile(saved, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return saved.getvalue()


def with_line(content, number, line):
    """Insert a line, so that it has this number."""
    lines = content.splitlines(keepends=True)
    return "".join([*lines[: number - 1], line + "\n", *lines[number - 1 :]])


def comma(number):
    return str(number).replace(".", ",")
