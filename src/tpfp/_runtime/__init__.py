"""How kernels are compiled, stored, loaded and threaded. Only this layer knows Numba."""

from tpfp._runtime import sources  # noqa: F401  (must be read now: see its docstring)
