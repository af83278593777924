"""Split lines into cells, where a quote may wrap a cell over several lines or be plain text."""

import csv
import re
from collections import deque
from collections.abc import Iterator
from functools import partial

from tpfp._cli.files.text import Block
from tpfp._cli.limits import LINE_LIMIT, QUOTED_LINES_LIMIT
from tpfp._cli.messages import InputError

_NUMBER = re.compile(r"\s*[+-]?\d+([.,]\d+)?(e[+-]?\d+)?\s*", re.IGNORECASE)


class RowSplitter:
    """Quotes follow CSV's rules, unless tabs alone show each of the lines to be a full row."""

    def __init__(self, file: str, delimiter: str, width: int) -> None:
        self._file, self._delimiter, self._width = file, delimiter, width
        self._split = partial(csv.reader, delimiter=delimiter, skipinitialspace=True)
        self.doubts: dict[str, str] = {}  # a message about the first of each kind

    def rows(self, block: Block, later: Iterator[Block]) -> Iterator[tuple[int, list[str]]]:
        """Yield the block's rows with their numbers, going on into later blocks if a quote does."""
        waiting, row = deque(block.lines()), block.rows.start
        taken: list[str] = []

        def take() -> str:
            if not waiting:
                is_long = len(taken) > QUOTED_LINES_LIMIT or sum(map(len, taken)) > LINE_LIMIT
                if is_long or (following := next(later, None)) is None:
                    raise csv.Error
                waiting.extend(following.lines())
            taken.append(waiting.popleft())
            return taken[-1] + "\n"

        reader = self._split(iter(take, None))
        while waiting:
            try:
                cells = next(reader)
                if len(taken) > 1:  # a stray quote would swallow rows, so here quotes must be exact
                    next(self._split((line + "\n" for line in taken), strict=True))
            except csv.Error:
                yield from self._in_doubt(row, taken, None)
            else:
                if len(taken) == 1 and (len(cells) == self._width or '"' not in taken[0]):
                    yield row, cells
                else:
                    yield from self._in_doubt(row, taken, cells)
            row += len(taken)
            taken.clear()

    def _in_doubt(
        self, row: int, lines: list[str], quoted: list[str] | None
    ) -> Iterator[tuple[int, list[str]]]:
        """Choose between the one row that the quotes make, if any, and a row for each line."""
        place, tabs = f"{self._file}, row {row}", self._delimiter == "\t"
        if all(line.count(self._delimiter) == self._width - 1 for line in lines if line.strip()):
            fits = quoted is not None and len(quoted) == self._width
            if tabs and (not fits or self._are_alike(lines)):
                self.doubts.setdefault(
                    "text", f"{place}: took the quote for plain text, as each line is a full row."
                )
                yield from enumerate(map(self._alone, lines), row)
                return
            if fits and self._are_alike(lines):
                self.doubts.setdefault(
                    "joined",
                    f"{place}: quotes join this and the lines up to {row + len(lines) - 1} into "
                    "one row, though each looks like a row. If they are, remove the quotes.",
                )
        if quoted is None:
            raise InputError(f"{place}: a quote opens here and is not closed.")
        yield row, quoted

    def _are_alike(self, lines: list[str]) -> bool:
        """Tell whether the lines have a column of numbers or, between tabs, no numbers at all."""
        rows = (line.split(self._delimiter) for line in lines if line.strip())
        numbers = [[*map(_NUMBER.fullmatch, column)] for column in zip(*rows, strict=True)]
        return any(map(all, numbers)) or (self._delimiter == "\t" and not any(map(any, numbers)))

    def _alone(self, line: str) -> list[str]:
        """Cells that quotes wrap whole lose them, as on any other line."""
        cells = line.split("\t")
        return [cell[1:-1] if re.fullmatch('"[^"]*"', cell) else cell for cell in cells]
