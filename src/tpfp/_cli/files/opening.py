"""From a path to a source of rows. The first bytes tell the format, whatever the file is called."""

import bz2
import csv
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain
from typing import Any

import pyarrow as pa

from tpfp._cli.files import delimited, json_lines, parquet, text, workbook
from tpfp._cli.files.source import Source
from tpfp._cli.messages import InputError, listed
from tpfp._cli.request import Request

STANDARD_INPUT = "-"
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


@contextmanager
def open_source(path: str, request: Request) -> Iterator[Source]:
    """While the source is open, a failure to read it is an `InputError`."""
    file = "standard input" if path == STANDARD_INPUT else path
    try:
        with ExitStack() as stack:
            target = 0 if path == STANDARD_INPUT else path
            stream = stack.enter_context(open(target, "rb", closefd=path != STANDARD_INPUT))
            yield _source(file, stream, request, stack, stream.seekable())
    except (OSError, *_DAMAGE) as error:
        problem = getattr(error, "strerror", None) or f"it is damaged or cut short ({error})"
        raise InputError(f"{file}: {problem}.") from None


def _source(file: str, raw: Any, request: Request, stack: ExitStack, seekable: bool) -> Source:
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
            return parquet.source(file, whole)
        archive = stack.enter_context(zipfile.ZipFile(whole))
        if "[Content_Types].xml" in archive.namelist():
            return workbook.source(file, whole, archive, request)
        return _source(file, _only_member(file, archive), request, stack, seekable=False)

    blocks = text.blocks(file, stream, text.encoding_of(head, request))
    first = next(blocks, None)
    if first is None or first.data.isspace():
        more = next(blocks, None) is not None
        raise InputError(f"{file} is empty{' as far as a header is looked for' * more}.")
    if json_lines.recognises(first):
        return json_lines.source(file, chain([first], blocks), request.class_scores)
    return delimited.source(file, first, blocks, request)


def _only_member(file: str, archive: zipfile.ZipFile) -> Any:
    names = [name for name in archive.namelist() if name[-1] != "/" and "__MACOSX" not in name]
    if len(names) != 1:
        raise InputError(f"{file} is an archive of {listed(names)}. Unpack it and name the files.")
    try:
        return archive.open(names[0])
    except RuntimeError as error:  # a password, or a method that Python lacks
        raise InputError(f"{file}: {error}. Unpack it first.") from None
