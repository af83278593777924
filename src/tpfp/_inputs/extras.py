"""Name the extra that brings a missing optional library."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Wrap the imports of optional libraries: `with needs_extra("plot"): import matplotlib`."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"{error.name} is not installed. It comes with the extra tpfp[{extra}]: "
            f'in a clone of tpfp, run pip install ".[{extra}]"',
            name=error.name,
        ) from error
