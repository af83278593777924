"""Cut a text file into blocks of whole lines, and have Arrow parse several at once."""

import codecs
import io
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from tpfp._cli.io.source import LINE_LIMIT, Page
from tpfp._cli.messages import InputError
from tpfp._cli.options import Request
from tpfp._runtime.threads import thread_count

BLOCK_SIZE = 1_000_000
_MOST_THREADS = 8
_MARKS = {
    (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE): "utf-32",
    (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE): "utf-16",
    (codecs.BOM_UTF8,): "utf-8-sig",
}
_UNMARKED = "utf-8", "utf-16-le", "utf-16-be", "gb18030", "cp1252"


class TextBlock(NamedTuple):
    data: bytes  # UTF-8, every line ending in "\n"
    rows: range  # the numbers of its lines

    def lines(self, most: int = -1) -> list[str]:
        return self.data.decode(errors="surrogatepass").split("\n", most)[:-1]


def encoding_of(head: bytes, request: Request) -> str:
    """Go by a byte-order mark, else --encoding, else what spells the names that the user typed.

    Nothing is guessed. Failing those it is UTF-8, and only the columns read need to be valid.
    """
    for marks, encoding in _MARKS.items():
        if head.startswith(marks):
            return encoding
    if request.encoding is not None:
        return request.encoding
    typed = [n.casefold().strip("*") for n in (*request.columns, request.positive) if n]

    def names_spelled(encoding: str) -> int:
        decoded = head.decode(encoding, errors="replace").casefold()
        return sum(name in decoded for name in typed or ("label", "score"))

    return max(_UNMARKED, key=names_spelled)


def blocks(file: str, stream: Any, encoding: str) -> Iterator[TextBlock]:
    row = 1
    with io.TextIOWrapper(stream, encoding, errors="surrogateescape") as decoded:
        while start := decoded.read(BLOCK_SIZE):
            begun = len(start) - start.rfind("\n") - 1
            end = decoded.readline(LINE_LIMIT + 1 - begun).removesuffix("\n") if begun else None
            whole = start if end is None else f"{start}{end}\n"
            data = whole.encode(errors="surrogatepass")
            rows = range(row, row + int(np.count_nonzero(np.frombuffer(data, "u1") == ord("\n"))))
            if begun + len(end or "") > LINE_LIMIT:
                raise InputError(
                    f"{file}, row {rows[-1]}: the line is over the limit of {LINE_LIMIT:,} "
                    "characters."
                )
            yield TextBlock(data, rows)
            row = rows.stop


def parsed_ahead(
    parse: Callable[[TextBlock], Page | None], blocks: Iterable[TextBlock]
) -> Iterator[tuple[TextBlock, Page | None]]:
    """Yield each block with its page, while threads parse the next few."""
    threads = min(thread_count(), _MOST_THREADS)
    pending: deque[tuple[TextBlock, Future[Page | None]]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for block in blocks:
            pending.append((block, pool.submit(parse, block)))
            if len(pending) > 2 * threads:
                oldest, page = pending.popleft()
                yield oldest, page.result()
        for block, page in pending:
            yield block, page.result()
