"""From a path to a table. The first bytes tell the format, whatever the file is called."""

import bz2
import csv
import gzip
import io
import lzma
import os
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow as pa

from tpfp._cli.files import delimited, json_lines, parquet, text, workbook
from tpfp._cli.files.source import Source
from tpfp._cli.messages import InputError, counted, listed, say
from tpfp._cli.request import Request

STANDARD_INPUT = "-"
_HEAD_BYTES = 1 << 18
_DECOMPRESSORS: dict[bytes, Callable[[Any], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ\x00": lzma.open,
    b"\x28\xb5\x2f\xfd": lambda stream: pa.CompressedInputStream(stream, "zstd"),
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


def file_names(given: Sequence[str]) -> list[str]:
    """Replace each folder by the Parquet files in it."""
    names = [
        name
        for path in given
        for name in (_parquet_files(path) if os.path.isdir(path) else [path])
    ]  # fmt: skip
    seen = set()
    for name in names:
        if (real := os.path.realpath(name)) in seen:
            raise InputError(f"{name} is given twice, so its rows would be counted twice.")
        seen.add(real)
    return names


def _parquet_files(folder: str) -> list[str]:
    def fail(error: OSError) -> None:
        raise InputError(f"{error.filename}: {error.strerror}.")

    visible = []
    for parent, folders, files in os.walk(folder, onerror=fail, followlinks=True):
        folders[:] = [name for name in folders if not _is_hidden(name)]
        visible += [os.path.join(parent, name) for name in files if not _is_hidden(name)]
    found = sorted(name for name in visible if Path(name).suffix.lower() in parquet.SUFFIXES)
    if not found:
        raise InputError(f"{folder}: the folder has no Parquet file. Name other files one by one.")
    if others := sorted(set(visible) - set(found)):
        say(f"left out {counted(len(others), 'file')} not named as Parquet: {listed(others)}.")
    return found


def _is_hidden(name: str) -> bool:
    """Spark keeps its own notes in files such as _SUCCESS, but a partition may be _id=1."""
    return name.startswith((".", "_")) and "=" not in name


@contextmanager
def open_table(path: str, request: Request) -> Iterator[Source]:
    """While the table is open, a failure to read it is an `InputError`."""
    file = "standard input" if path == STANDARD_INPUT else path
    try:
        with ExitStack() as stack:
            source = 0 if path == STANDARD_INPUT else path
            stream = stack.enter_context(open(source, "rb", closefd=path != STANDARD_INPUT))
            yield _table(file, stream, request, stack, stream.seekable())
    except (OSError, *_DAMAGE) as error:
        problem = getattr(error, "strerror", None) or f"it is damaged or cut short ({error})"
        raise InputError(f"{file}: {problem}.") from None


def _table(file: str, source: Any, request: Request, stack: ExitStack, seekable: bool) -> Source:
    stream = stack.enter_context(io.BufferedReader(source, _HEAD_BYTES))
    head = stream.peek()
    for magic, decompress in _DECOMPRESSORS.items():
        if head.startswith(magic):
            return _table(file, decompress(stream), request, stack, seekable=False)
    for magic, kind in _UNSUPPORTED.items():
        if head.startswith(magic):
            raise InputError(f"{file} is {kind}. Save it as CSV, Parquet, JSON Lines or xlsx.")

    if head.startswith((b"PAR1\x15", b"PK\x03\x04")):  # these keep their index at the end
        whole = stream if seekable else io.BytesIO(stream.read())
        if head.startswith(b"PAR1"):
            return parquet.table(file, whole)
        archive = stack.enter_context(zipfile.ZipFile(whole))
        if "[Content_Types].xml" in archive.namelist():
            return workbook.table(file, whole, request)
        return _table(file, _only_member(file, archive), request, stack, seekable=False)

    blocks = text.blocks(file, stream, text.encoding_of(head, request))
    first = next(blocks, None)
    if first is None or first.data.isspace():
        raise InputError(f"{file} is empty.")
    if json_lines.recognises(first):
        return json_lines.table(file, first, chain([first], blocks))
    return delimited.table(file, first, blocks, request)


def _only_member(file: str, archive: zipfile.ZipFile) -> Any:
    names = [name for name in archive.namelist() if name[-1] != "/" and "__MACOSX" not in name]
    if len(names) != 1:
        raise InputError(f"{file} is an archive of {listed(names)}. Unpack it and name the files.")
    try:
        return archive.open(names[0])
    except RuntimeError as error:  # a password, or a method that Python lacks
        raise InputError(f"{file}: {error}. Unpack it first.") from None
