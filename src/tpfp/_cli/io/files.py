"""Find the files that the arguments name, and open each. Its first bytes tell its format."""

import bz2
import csv
import glob
import gzip
import io
import lzma
import os
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from itertools import chain
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow as pa

from tpfp._cli.io import text
from tpfp._cli.io.delimited import open_delimited
from tpfp._cli.io.json_lines import is_json_lines, open_json_lines
from tpfp._cli.io.periods import with_period_of_folders
from tpfp._cli.io.source import (
    PEEK_ROWS,
    KeyPath,
    Page,
    TableSource,
    at_path,
    by_dotted_name,
    is_vector,
    may_descend,
)
from tpfp._cli.io.workbook import open_workbook
from tpfp._cli.messages import InputError, counted, listed, say
from tpfp._cli.options import Request
from tpfp._runtime import threads

STANDARD_INPUT = "-"
PARQUET_PAGE_ROWS = 1 << 18
_PARQUET_SUFFIXES = ".parquet", ".parq", ".pq"
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
_HEAD_BYTES = 1 << 18
# A frame of data, or one of the 16 kinds to skip, with which pzstd begins.
_ZSTD_FRAMES = b"\x28\xb5\x2f\xfd", *(bytes([0x50 + kind, 0x2A, 0x4D, 0x18]) for kind in range(16))
_DECOMPRESSORS: dict[bytes, Callable[[Any], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ\x00": lzma.open,
    **dict.fromkeys(_ZSTD_FRAMES, lambda stream: pa.CompressedInputStream(stream, "zstd")),
}
_UNSUPPORTED = {
    b"\xd0\xcf\x11\xe0": "an xls or a password-protected workbook",
    b"ARROW1": "an Arrow file",
    b"\x93NUMPY": "a NumPy file",
}
_DAMAGE = (
    EOFError,
    csv.Error,
    UnicodeError,
    lzma.LZMAError,
    zipfile.BadZipFile,
    zlib.error,
    pa.ArrowException,
)
# These keep removed and rewritten files beside the current ones, and only their log tells which.
_TABLE_FORMATS = {
    "_delta_log": "a Delta Lake table",
    "metadata/*.metadata.json*": "an Iceberg table",
    ".hoodie": "a Hudi table",
    "snapshot/snapshot-[0-9]*": "a Paimon table",
}


@contextmanager
def open_source(path: str, request: Request) -> Iterator[TableSource]:
    """While the source is open, a failure to read it is an `InputError`."""
    file = "standard input" if path == STANDARD_INPUT else path
    try:
        with ExitStack() as stack:
            target = 0 if path == STANDARD_INPUT else path
            stream = stack.enter_context(open(target, "rb", closefd=path != STANDARD_INPUT))
            source = _source(file, stream, request, stack, stream.seekable())
            yield with_period_of_folders(source, request.period, _folders(file))
    except (OSError, *_DAMAGE) as error:
        problem = getattr(error, "strerror", None) or f"it is damaged or cut short ({error})"
        raise InputError(f"{file}: {problem}.") from None


def _source(file: str, raw: Any, request: Request, stack: ExitStack, seekable: bool) -> TableSource:
    stream = stack.enter_context(io.BufferedReader(raw, _HEAD_BYTES))
    head = stream.peek()
    for magic, decompress in _DECOMPRESSORS.items():
        if head.startswith(magic):
            return _source(file, decompress(stream), request, stack, seekable=False)
    for magic, kind in _UNSUPPORTED.items():
        if head.startswith(magic):
            raise InputError(f"{file} is {kind}. Save it as CSV, Parquet, JSON Lines or xlsx.")

    if head.startswith((b"PAR1\x15", b"PK\x03\x04")):  # these keep their index at the end
        whole = stream if seekable else io.BytesIO(stream.read())
        if head.startswith(b"PAR1"):
            return _open_parquet(file, whole)
        archive = stack.enter_context(zipfile.ZipFile(whole))
        if "[Content_Types].xml" in archive.namelist():
            return open_workbook(file, whole, archive, request)
        return _source(file, _only_member(file, archive), request, stack, seekable=False)

    blocks = text.blocks(file, stream, text.encoding_of(head, request))
    first = next(blocks, None)
    if first is None or first.data.isspace():
        more = next(blocks, None) is not None
        raise InputError(f"{file} is empty{' as far as a header is looked for' * more}.")
    if is_json_lines(first):
        return open_json_lines(file, chain([first], blocks), request.class_scores)
    return open_delimited(file, first, blocks, request)


def _folders(file: str) -> dict[str, str]:
    return dict(unquote(part).split("=", 1) for part in Path(file).parent.parts if "=" in part)


def _open_parquet(file: str, stream: Any) -> TableSource:
    """A folder such as day=2024-01-31 in the path adds a column, as in Spark and Hive."""
    import pyarrow.parquet  # slow to import, and text files do not need it

    reader = pyarrow.parquet.ParquetFile(stream, pre_buffer=False, page_checksum_verification=True)
    stored = by_dotted_name(_key_paths(reader.schema_arrow))
    repeated = Counter(reader.schema_arrow.names) - Counter([*stored])  # refused if one is read
    constants = {name: value for name, value in _folders(file).items() if name not in stored}
    header = [*stored, *constants, *repeated]

    def column(batch: pa.RecordBatch, name: str) -> pa.Array:
        if name in stored:
            return at_path(batch, stored[name])
        return pa.repeat("" if constants[name] == _HIVE_NULL else constants[name], len(batch))

    def read(positions: list[int], size: int | None = None) -> Iterator[Page]:
        names = [header[at] for at in positions]
        row = 1
        wanted = [name for name in names if name in stored]
        batches = reader.iter_batches(size or PARQUET_PAGE_ROWS, columns=wanted, use_threads=False)
        for batch in batches if size else _read_ahead(batches):
            yield Page([column(batch, name) for name in names], range(row, row + len(batch)))
            row += len(batch)

    def peek(positions: list[int]) -> Page:
        return next(read(positions, PEEK_ROWS), Page([], []))

    return TableSource(file, header, read, peek)


def _read_ahead(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Decode the next batch in another thread while this one is used."""
    if threads.thread_count() == 1:
        yield from batches
        return
    with ThreadPoolExecutor(1) as pool:
        pending = pool.submit(next, batches, None)
        while (batch := pending.result()) is not None:
            pending = pool.submit(next, batches, None)
            yield batch


def _key_paths(fields: Iterable[pa.Field], parent: KeyPath = ()) -> Iterator[KeyPath]:
    for field in fields:
        yield (path := (*parent, field.name))
        if pa.types.is_struct(field.type) and not is_vector(field.type) and may_descend(path):
            yield from _key_paths(field.type, path)


def _only_member(file: str, archive: zipfile.ZipFile) -> Any:
    names = [name for name in archive.namelist() if name[-1] != "/" and "__MACOSX" not in name]
    if len(names) != 1:
        raise InputError(f"{file} is an archive of {listed(names)}. Unpack it and name the files.")
    try:
        return archive.open(names[0])
    except RuntimeError as error:  # a password, or a method that Python lacks
        raise InputError(f"{file}: {error}. Unpack it first.") from None


def file_names(given: Sequence[str]) -> list[str]:
    """Replace each pattern by its matches, and each folder by the Parquet files in it."""
    paths = [path for argument in given for path in _matches(argument)]
    names = []
    for path in paths:
        names += _parquet_files(path) if os.path.isdir(path) else [path]
    # Files named one by one may be just the current ones, or whatever the shell found.
    parents = {os.path.dirname(path) for path in paths if _is_parquet(path)}
    for table in sorted({*map(_table_format, parents)} - {""}):
        say(f"{table}. Only the current files give the right result.")
    seen = set()
    for name in names:
        if (real := os.path.realpath(name)) in seen:
            raise InputError(f"{name} is given twice, so its rows would be counted twice.")
        seen.add(real)
    return names


def _matches(argument: str) -> list[str]:
    """Windows' shells leave wildcards to the program. A real name wins, brackets and all."""
    if os.path.lexists(argument):
        return [argument]
    pattern = argument.replace("[", "[[]")
    return sorted(glob.glob(pattern, recursive=True)) or [argument]


def _parquet_files(folder: str) -> list[str]:
    def fail(error: OSError) -> None:
        raise InputError(f"{error.filename}: {error.strerror}.")

    _refuse_table_format(folder)
    visible = []
    for parent, folders, files in os.walk(folder, onerror=fail, followlinks=True):
        if folders:
            _refuse_table_format(parent)
        folders[:] = [name for name in folders if not _is_hidden(name)]
        visible += [os.path.join(parent, name) for name in files if not _is_hidden(name)]
    found = sorted(name for name in visible if _is_parquet(name))
    if not found:
        raise InputError(f"{folder}: the folder has no Parquet file. Name other files one by one.")
    if others := sorted(set(visible) - set(found)):
        say(f"left out {counted(len(others), 'file')} not named as Parquet: {listed(others)}.")
    return found


def _refuse_table_format(folder: str) -> None:
    if table := _table_format(folder):
        raise InputError(f"{table}. Export its current rows to Parquet or CSV.")


def _table_format(folder: str) -> str:
    """Describe the table that the folder is, or is a part of, if any."""
    path = Path(os.path.realpath(folder))
    for root in (path, *path.parents):
        for marker, kind in _TABLE_FORMATS.items():
            if any(root.glob(marker)):
                return f"{root} is {kind}, whose files include removed rows"
        if "=" not in root.name and root.name != "data":
            break
    return ""


def _is_parquet(name: str) -> bool:
    return Path(name).suffix.lower() in _PARQUET_SUFFIXES


def _is_hidden(name: str) -> bool:
    """Spark keeps its own notes in files such as _SUCCESS, but a partition may be _id=1."""
    return name.startswith((".", "_")) and "=" not in name
