"""Parquet. A folder such as day=2024-01-31 in the path adds a column, as Spark and Hive mean it."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow as pa

from tpfp._cli.files.source import PEEK_ROWS, Page, Source

SUFFIXES = ".parquet", ".parq", ".pq"
PAGE_ROWS = 1 << 18
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


def source(file: str, stream: Any) -> Source:
    import pyarrow.parquet  # slow to import, and text files do not need it

    reader = pyarrow.parquet.ParquetFile(stream, pre_buffer=False, page_checksum_verification=True)
    stored = reader.schema_arrow.names
    folders = (unquote(part).split("=", 1) for part in Path(file).parent.parts if "=" in part)
    constants = {name: value for name, value in folders if name not in stored}
    header = [*stored, *constants]

    def column(batch: pa.RecordBatch, name: str) -> pa.Array:
        if name in stored:
            return batch.column(name)
        return pa.repeat("" if constants[name] == _HIVE_NULL else constants[name], len(batch))

    def read(positions: list[int], size: int | None = None) -> Iterator[Page]:
        names, row = [header[at] for at in positions], 1
        wanted = [name for name in names if name in stored]
        for batch in reader.iter_batches(size or PAGE_ROWS, columns=wanted, use_threads=False):
            yield Page([column(batch, name) for name in names], range(row, row + len(batch)))
            row += len(batch)

    def peek(positions: list[int]) -> Page:
        return next(read(positions, PEEK_ROWS), Page([], []))

    return Source(file, header, read, peek)
