"""The saved form of an accumulator, as docs/streaming.md specifies it.

It holds only a number, text and bytes, which `torch.load(weights_only=True)` accepts.
"""

import io
import json
import zlib
from collections.abc import Mapping
from fractions import Fraction
from typing import Any

import numpy as np

from tpfp._inputs.exact import python_number
from tpfp._kernels.counts import Binned, narrow_steps
from tpfp._runtime.arrays import Array
from tpfp._summaries.stored import refusing_damage, require, stored_points

VERSION = 1
_EXACT = -1  # the shift of a table without pools
_FIELDS = {"version": int, "header": str, "arrays": bytes, "checksum": int}


def pack(content: dict[str, Any]) -> dict[str, Any]:
    arrays: list[Array] = []
    header = json.dumps({key: _encode(value, arrays) for key, value in content.items()})
    archive = io.BytesIO()
    np.savez(archive, *arrays)
    data = archive.getvalue()
    return {"version": VERSION, "header": header, "arrays": data, "checksum": _sum(header, data)}


def unpack(state: Any) -> dict[str, Any]:
    if not isinstance(state, Mapping):
        raise TypeError(f"state must be what state_dict returned, not a {type(state).__name__}.")
    version = state.get("version")
    if type(version) is int and version > VERSION:
        raise ValueError(
            f"The state has format version {version}, and this tpfp reads up to version "
            f"{VERSION}. Upgrade tpfp."
        )
    for field, kind in _FIELDS.items():
        if type(state.get(field)) is not kind:
            raise ValueError(
                f"The state is damaged, or is not an accumulator's: it has no usable {field!r}."
            )
    if version != VERSION or state["checksum"] != _sum(state["header"], state["arrays"]):
        raise ValueError("The state is damaged: it does not match its version and checksum.")
    with refusing_damage("The state"):
        arrays = _read_arrays(state["arrays"])
        return {key: _decode(value, arrays) for key, value in json.loads(state["header"]).items()}


def _read_arrays(data: bytes) -> dict[str, Array]:
    import zipfile  # as NumPy does: at the top it would slow `import tpfp` down

    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        size = sum(member.file_size for member in archive.infolist())
    require(size <= len(data), "its arrays claim more bytes than it has")
    with np.load(io.BytesIO(data), allow_pickle=False) as arrays:
        return dict(arrays)


def _sum(header: str, data: bytes) -> int:
    return zlib.crc32(data, zlib.crc32(header.encode(errors="replace")))


def _encode(value: Any, arrays: list[Array]) -> Any:
    """Return JSON's own values as they are, and others as a dict with one key."""
    if isinstance(value, Binned):
        steps = narrow_steps(value.points)
        return {"table": _encode([value.shift, value.points.thresholds, *steps], arrays)}
    if isinstance(value, np.ndarray):
        if value.dtype.char in "Og":  # a long double's bytes differ between machines
            return {"objects": _encode([*map(python_number, value)], arrays)}
        arrays.append(value)
        return {"array": f"arr_{len(arrays) - 1}"}
    if isinstance(value, list | tuple):
        return [_encode(item, arrays) for item in value]
    if isinstance(value, bytes):
        return {"bytes": value.hex()}
    if value is None or isinstance(value, int | float | str):
        return value
    return float(value) if abs(value) == np.inf else {"fraction": str(Fraction(value))}


def _decode(value: Any, arrays: dict[str, Array]) -> Any:
    """A table comes back checked. What other values must be is for their reader to check."""
    match value:
        case {"table": parts}:
            shift, scores, positive, negative = _decode(parts, arrays)
            require(type(shift) is int and _EXACT <= shift <= 64, "a table has no valid shift")
            return Binned(stored_points(scores, positive, negative, shift != _EXACT), shift)
        case {"objects": items}:
            return np.array(_decode(items, arrays), object)
        case {"array": name}:
            array = arrays.pop(name)  # so that a short header cannot multiply one array
            return array.astype(array.dtype.newbyteorder("="), copy=False)
        case {"bytes": digits}:
            return bytes.fromhex(digits)
        case {"fraction": text}:
            return Fraction(*map(int, text.split("/")))
        case list():
            return [_decode(item, arrays) for item in value]
    return value
