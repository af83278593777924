"""Compiled kernels on disk: one checksummed object file per kernel, signature and target.

A file is named by a hash of all that went into it and appears by an atomic rename, so stale
code is never found and processes cannot race. Whatever fails here only costs a compilation.
"""

import hashlib
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from tpfp._runtime import FOLDER, SOURCES, loader, targets
from tpfp._runtime.jit import Signature

PRECOMPILED = Path(FOLDER, "precompiled")  # only a wheel has this folder
_SOURCE_HASH = hashlib.sha256(SOURCES).hexdigest()
_UNSTORED = "unstored_"


def name_of(function: Callable[..., Any], signature: Signature, target: targets.Target) -> str:
    """Name both the file and the symbol that it exports."""
    if not function.__module__.startswith("tpfp._kernels."):
        return _UNSTORED + os.urandom(16).hex()
    kernel = function.__module__, function.__qualname__, signature
    return _name(function.__name__.lstrip("_"), kernel, target)


def name_of_routines(target: targets.Target) -> str:
    return _name("routines", (), target)


def _name(stem: str, kernel: tuple[Any, ...], target: targets.Target) -> str:
    if not SOURCES:  # as in a frozen app, where an edit or an upgrade could go unnoticed
        return _UNSTORED + os.urandom(16).hex()
    checked = bool(os.environ.get("NUMBA_BOUNDSCHECK", "").strip("0"))
    # Builds for one platform differ in the vendor, as in x86_64-conda-linux-gnu.
    platform = targets.TRIPLE.partition("-")[0], sys.platform, target.name, loader.HEADER
    digest = hashlib.sha256(repr((kernel, _SOURCE_HASH, checked, platform)).encode()).hexdigest()
    return f"{stem}_{digest[:32]}"


def is_precompiled(target: targets.Target) -> bool:
    """Tell whether the package came with code for this source and this target."""
    return (PRECOMPILED / f"{name_of_routines(target)}.kernel").exists()


def load(name: str) -> bytes | None:
    for folder in (PRECOMPILED, *_folders()):
        with suppress(OSError):
            stored = (folder / f"{name}.kernel").read_bytes()
            checksum = stored[:32]
            code = stored[32:]
            if checksum == _checksum(name, code):
                return code
    return None


def save(name: str, code: bytes) -> None:
    for folder in () if name.startswith(_UNSTORED) else _folders():
        with suppress(OSError):
            write(folder, name, code)
            return


def write(folder: Path, name: str, code: bytes) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    draft = folder / f"{name}.{os.urandom(16).hex()}"
    try:
        draft.write_bytes(_checksum(name, code) + code)
        draft.replace(folder / f"{name}.kernel")
    finally:
        draft.unlink(missing_ok=True)


def _checksum(name: str, code: bytes) -> bytes:
    return hashlib.sha256(name.encode() + code).digest()


def _folders() -> Iterator[Path]:
    """Yield where compiled code is kept, best place first. Never a shared temporary folder."""
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        yield Path(chosen, "tpfp")
        return
    yield Path(FOLDER, "__pycache__")
    user_cache = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))
    if user_cache.is_absolute():
        yield user_cache / "tpfp"
