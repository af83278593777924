"""Process-wide settings."""

from numbers import Integral

from tpfp._runtime import threads


def set_num_threads(n: int | None) -> None:
    """Set the most threads that one call may use. No result depends on it.

    None restores the default: `TPFP_NUM_THREADS`, else `OMP_NUM_THREADS`, else the CPUs that the
    process may use.

    Examples
    --------
    >>> set_num_threads(1)
    >>> set_num_threads(None)
    """
    if n is not None and (isinstance(n, bool) or not isinstance(n, Integral)):
        raise TypeError(f"The number of threads must be an integer or None; got {n!r}.")
    if n is not None and n < 1:
        raise ValueError(f"The number of threads must be at least 1; got {n}.")
    threads.chosen_count = None if n is None else int(n)
