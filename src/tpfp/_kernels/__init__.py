"""The only layer that knows Numba: checked arrays in, arrays out, no messages."""

from tpfp._kernels import sources  # noqa: F401  (must be read now: see its docstring)
