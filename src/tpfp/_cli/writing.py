"""Write a command's files so that a failure loses nothing."""

import os
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from tpfp._cli.messages import InputError


def write_whole(path: Path, content: bytes) -> None:
    """Put `content` at `path`. If that fails, what was there stays as it was."""
    try:
        if (stream := _standard_stream(path)) is not None:
            with open(stream, "wb", closefd=False) as file:
                file.write(content)
        elif _is_step_summary(path):
            with path.open("ab") as file:
                file.write(b"\n\n" * bool(file.tell()) + content)
        elif path.exists() and not path.is_file():  # a pipe or a device, which cannot be replaced
            path.write_bytes(content)
        else:
            _replace(Path(os.path.realpath(path)), content)
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}.") from None


def _standard_stream(path: Path) -> int | None:
    """/dev/stdout may lead to a file that the shell appends to."""
    for stream in (1, 2):
        with suppress(OSError):
            if path.is_file() and os.path.samestat(path.stat(), os.fstat(stream)):
                return stream
    return None


def _is_step_summary(path: Path) -> bool:
    """All the commands of a step of GitHub Actions add to one summary."""
    summary = os.environ.get("GITHUB_STEP_SUMMARY")
    return bool(summary and os.path.realpath(summary) == os.path.realpath(path))


def require_apart(inputs: Iterable[str | None], outputs: Iterable[Path | None]) -> None:
    """Refuse to write over a file that the command reads, or has just written."""
    taken = {*map(os.path.realpath, filter(None, inputs))}
    for path in filter(None, outputs):
        if (real := os.path.realpath(path)) in taken:
            raise InputError(f"{path} is named twice, so it would be overwritten.")
        taken.add(real)


def _replace(target: Path, content: bytes) -> None:
    draft = target.with_name(f".tpfp-{os.urandom(8).hex()}")
    try:
        with draft.open("xb") as stream:
            if target.exists():
                target.open("ab").close()  # renaming would override a file's write protection
                shutil.copymode(target, draft)
            stream.write(content)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
