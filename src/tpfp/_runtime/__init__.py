"""How kernels are compiled, stored, loaded and threaded. Only this layer knows Numba.

The kernels' source is read here, on import, so that the cache cannot take a later edit for the
running code.
"""

import os  # pathlib would add a quarter to the time of `import tpfp`
from collections.abc import Iterator
from contextlib import suppress

FOLDER = os.path.dirname(__file__)
NOTE = os.path.join(FOLDER, "precompiled", "absent.txt")


def _read(layer: str) -> Iterator[bytes]:
    for folder, _, names in sorted(os.walk(os.path.join(os.path.dirname(FOLDER), layer))):
        for name in sorted(names):
            if name.endswith(".py") and name[:-3].isidentifier():  # not an editor's lock file
                with open(os.path.join(folder, name), "rb") as file:
                    yield file.read()


SOURCES = b"".join([*_read("_runtime"), *_read("_kernels")])


def why_not_precompiled() -> str:
    """Return the note that a wheel without kernels has in their place."""
    with suppress(OSError), open(NOTE, encoding="utf-8") as file:
        return file.read()
    return ""
