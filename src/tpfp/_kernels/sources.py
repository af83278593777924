"""The kernels' source text, which keys the cache.

It is read on import, along with the code. Read at the first compilation, it could pair an edit
or upgrade made in between with the old code still in memory.
"""

from pathlib import Path

FOLDER = Path(__file__).parent
SOURCES = b"".join(path.read_bytes() for path in sorted(FOLDER.glob("[a-z]*.py")))
