"""Turn a kernel's object file into a Python function, without Numba."""

import ctypes
from collections.abc import Callable
from functools import cache
from typing import Any

import llvmlite.binding as llvm
import numpy as np

from tpfp._runtime import targets
from tpfp._runtime.jit import Signature, classes_in

# All that an object file may take from the process: CPython's stable API, and the C library.
_SYMBOLS = """
    PyBool_FromLong PyErr_Occurred PyErr_SetString PyEval_RestoreThread PyEval_SaveThread
    PyFloat_AsDouble PyFloat_FromDouble PyLong_AsLongLong PyLong_FromLongLong
    PyLong_FromUnsignedLongLong PyObject_IsTrue PyObject_Vectorcall PyTuple_GetItem PyTuple_Size
    Py_BuildValue
    ceil ceilf erf erfc exp exp2 exp2f expf expm1 expm1f floor floorf fmod fmodf frexp ldexp
    log log1p log1pf log2 log2f logf memcpy memmove memset pow powf rint rintf sqrt sqrtf
"""
SYMBOLS = frozenset(_SYMBOLS.split())
ROUTINE = "tpfp_routine_"  # how the symbols of `routines` begin, which a kernel may need too

# Where machine code finds the fields of an object, of an array and of its dtype, in bytes.
HEADER = object.__basicsize__
CLASS = HEADER - 8
DATA, NDIM, SHAPE, STRIDES, DTYPE, FLAGS = (HEADER + 8 * word for word in (0, 1, 2, 3, 5, 6))
BYTE_ORDER = HEADER + 10
TYPE_NUMBER = HEADER + 12
CONTIGUOUS = 0x1
ALIGNED = 0x100
_METHOD_WORDS = 4  # an object file exports a PyMethodDef, and then a table of classes

_new_function = ctypes.PYFUNCTYPE(
    ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p
)


def _arrays_are_as_assumed() -> bool:
    def word(address: int) -> int:
        return ctypes.c_int64.from_address(address).value

    def half(address: int) -> int:
        return ctypes.c_int32.from_address(address).value

    array = np.zeros((3, 5), ">i2")
    at = id(array)
    dtype = id(array.dtype)
    return (  # pointers are followed only once the plain fields have been found
        ctypes.sizeof(ctypes.c_void_p) == 8
        and (word(at + CLASS), word(at + DTYPE)) == (id(np.ndarray), dtype)
        and (word(at + DATA), half(at + NDIM)) == (array.ctypes.data, 2)
        and half(at + FLAGS) & (CONTIGUOUS | ALIGNED) == CONTIGUOUS | ALIGNED
        and half(dtype + TYPE_NUMBER) == array.dtype.num
        and ctypes.string_at(dtype + BYTE_ORDER, 1) == b">"
        and (word(word(at + SHAPE)), word(word(at + STRIDES))) == (3, 10)
    )


@cache
def _engine() -> Any:
    engine = llvm.create_mcjit_compiler(
        llvm.parse_assembly(""), targets.machine_for(targets.chosen())
    )
    # It must never be freed: a thread may be in a kernel while Python exits.
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(engine))
    return engine


def require_executable_memory() -> None:
    """Refuse to go on where LLVM would load the code in silence, and the first call would crash."""
    try:
        llvm.check_jit_execution()
    except OSError as error:
        raise OSError(
            "This process may not make memory executable, which tpfp's kernels need. Allow it "
            "(systemd: MemoryDenyWriteExecute=no; SELinux: execmem), or set NUMBA_DISABLE_JIT=1 to "
            "run them as plain Python, which is slow."
        ) from error


@cache
def works() -> bool:
    """Tell whether object files can run here. LLVM would end the process on a missing symbol."""
    try:
        loads = hasattr(_engine(), "add_object_file")
        return loads and _arrays_are_as_assumed() and all(map(llvm.address_of_symbol, SYMBOLS))
    except Exception:
        return False


def classes_for(signature: Signature) -> list[type]:
    """Return the classes whose addresses `load` writes into an object file."""
    return [RuntimeError, *classes_in(signature)]


def add(code: bytes) -> None:
    _engine().add_object_file(llvm.ObjectFileRef.from_data(code))
    _engine().finalize_object()


def publish(symbol: str, name: str) -> None:
    """Let code that Numba itself loads call one of our functions by this name."""
    llvm.add_symbol(name, _engine().get_function_address(symbol))


def load(
    code: bytes, symbol: str, signature: Signature, otherwise: Callable[..., Any]
) -> Callable[..., Any]:
    """Return a function that runs `code`, or passes arguments of other types to `otherwise`."""
    add(code)
    method = _engine().get_global_value_address(symbol)
    classes = classes_for(signature)
    (ctypes.c_void_p * len(classes)).from_address(method + 8 * _METHOD_WORDS)[:] = [
        *map(id, classes)
    ]
    create = _new_function(("PyCFunction_NewEx", ctypes.pythonapi))
    function: Callable[..., Any] = create(method, otherwise, None)
    return function
