"""From the arguments to the files that they mean."""

import glob
import os
from collections.abc import Sequence
from pathlib import Path

from tpfp._cli.files import parquet
from tpfp._cli.messages import InputError, counted, listed, say

# These keep removed and rewritten files beside the current ones, and only their log tells which.
_TABLE_FORMATS = {
    "_delta_log": "a Delta Lake table",
    "metadata/*.metadata.json*": "an Iceberg table",
    ".hoodie": "a Hudi table",
    "snapshot/snapshot-[0-9]*": "a Paimon table",
}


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
    return Path(name).suffix.lower() in parquet.SUFFIXES


def _is_hidden(name: str) -> bool:
    """Spark keeps its own notes in files such as _SUCCESS, but a partition may be _id=1."""
    return name.startswith((".", "_")) and "=" not in name
