"""Compiled kernels on disk: one checksummed file per kernel, signature and source version.

A file is named by a hash of all that went into it and appears by an atomic rename, so stale
code is never found and processes cannot race. Whatever fails here only costs a compilation.
"""

import hashlib
import os
import uuid
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from tpfp._runtime.sources import FOLDER, SOURCES


def load(identity: str, chosen_folder: str) -> bytes | None:
    for path in _paths(identity, chosen_folder):
        with suppress(OSError):
            stored = path.read_bytes()
            checksum, payload = stored[:32], stored[32:]
            if checksum == _checksum(path, payload):
                return payload
    return None


def save(identity: str, payload: bytes, chosen_folder: str) -> None:
    for path in _paths(identity, chosen_folder):
        draft = path.with_suffix(f".{uuid.uuid4().hex}")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            draft.write_bytes(_checksum(path, payload) + payload)
            draft.replace(path)
            return
        except OSError:
            with suppress(OSError):
                draft.unlink()


def _checksum(path: Path, payload: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + payload).digest()


def _paths(identity: str, chosen_folder: str) -> Iterator[Path]:
    """Yield where the file may be, best place first. Never a shared temporary folder."""
    if not SOURCES:  # without the source, as in a frozen app, an upgrade could go unnoticed
        return
    name = hashlib.sha256(identity.encode() + SOURCES).hexdigest()[:32] + ".kernel"
    if chosen_folder:
        yield Path(chosen_folder, "tpfp", name)
        return
    yield Path(FOLDER, "__pycache__", name)
    user_cache = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))
    if user_cache.is_absolute():
        yield user_cache / "tpfp" / name
