"""Reduce class scores on their device to a digest: a few values a row, which give the row's facts.

The device works in float32 unless it was given float64, which not every device has. The host
finishes in float64.
"""

import sys
from collections.abc import Collection, Iterator
from math import inf
from typing import Any

import numpy as np

from tpfp._counts.samples import ClassSample
from tpfp._counts.samples.classes import OF_PLACES, OF_PROBABILITIES, Facts
from tpfp._inputs.foreign import is_tensor
from tpfp._kernels.rows import Softmax
from tpfp._runtime.arrays import Array

BLOCK_CELLS = 1 << 25  # bounds the scratch memory, which is up to 16 bytes a cell


def serves(true: Any, scores: Any, facts: Collection[str]) -> bool:
    """Tell whether a digest holds all that the metrics need. The areas need every score."""
    numbers = is_tensor(true) or (type(true) is np.ndarray and true.dtype == np.int64)
    return numbers and scores.is_floating_point() and scores.itemsize > 1 and "order" not in facts


def digest(true: Any, scores: Any, facts: Collection[str], logits: bool | None) -> dict[str, Any]:
    """Reduce scores whose classes come last. A label out of range gives nonsense, not a fault."""
    torch = sys.modules["torch"]
    true = true if is_tensor(true) else torch.from_numpy(true)
    true = true.to(scores.device, torch.int64, non_blocking=not scores.is_cpu)
    true = true.clamp(0, scores.shape[-1] - 1).view(*scores.shape[:-1], 1)
    parts = [_digest_block(*block, facts, logits) for block in _blocks(true, scores)]
    if len(parts) == 1:
        return {name: values.contiguous() for name, values in parts[0].items()}
    return {name: torch.cat([part[name].flatten() for part in parts]) for name in parts[0]}


def _blocks(true: Any, scores: Any) -> Iterator[tuple[Any, Any]]:
    """Cut the rows in their order, into views."""
    if scores.numel() <= BLOCK_CELLS or scores.ndim == 1:
        yield true, scores
    elif step := BLOCK_CELLS // scores[0].numel():
        yield from zip(true.split(step), scores.split(step), strict=True)
    else:
        for part in zip(true, scores, strict=True):
            yield from _blocks(*part)


def _digest_block(
    true: Any, scores: Any, facts: Collection[str], logits: bool | None
) -> dict[str, Any]:
    torch = sys.modules["torch"]
    best, top = scores.max(-1, keepdim=True)  # the first of equals, and NaN if there is one
    found = {"best": best, "predicted": top} if "predicted" in facts else {"best": best}
    shares = not OF_PROBABILITIES.isdisjoint(facts)
    own = scores.gather(-1, true) if shares or "rank" in facts else None
    if "rank" in facts:
        earlier = torch.arange(scores.shape[-1], device=scores.device) < true
        ahead = torch.where(earlier, scores >= own, scores > own)
        found["rank"] = ahead.sum(-1, dtype=torch.int32)
    if not shares:
        return found
    found["own"] = own
    work = scores.to(torch.promote_types(scores.dtype, torch.float32), copy=True)
    if logits:  # as in `Softmax`; the difference of equal infinities is 0
        found["second"] = second = work.scatter_(-1, top, -inf).amax(-1, keepdim=True)
        found["sum"] = work.sub_(second).nan_to_num_(0).exp_().scatter_(-1, top, 0).sum(-1)
    else:
        found["least"], found["sum"] = work.amin(-1), work.sum(-1)
        work.scatter_(-1, true, 0)
    if "squared_error" in facts:
        found["squares"] = work.square_().sum(-1)
    return found


def adopt(sample: ClassSample, found: dict[str, Array]) -> None:
    """Give a sample the facts of its rows, from the fetched digest."""
    found = {name: values[sample.scores] for name, values in found.items()}
    facts: Facts = {name: found[name].astype(np.int64) for name in OF_PLACES & {*found}}
    missing, survey = np.isnan(found["best"]), None
    if "own" in found:
        best, own, total = (found[name].astype(np.float64) for name in ("best", "own", "sum"))
        squares, errors = found.get("squares"), None
        if sample.reading.logits:
            softmax = Softmax(_gaps(best, own), _gaps(best, found["second"]), total, squares)
            facts |= {"confidence": softmax.confidence(), "log_loss": softmax.losses()}
            errors = None if squares is None else softmax.squared_errors()
        else:
            least = float(np.finfo(found["own"].dtype).eps)
            facts |= {"confidence": found["best"], "log_loss": -np.log(own.clip(least, 1 - least))}
            errors = None if squares is None else np.square(1 - own) + squares
            survey = found["least"].min(), found["best"].max(), total[np.abs(total - 1).argmax()]
        if errors is not None:
            facts["squared_error"] = errors / 2 if sample.cube.classes == 2 else errors
    sample.adopt(facts, survey, missing)
    vars(sample)["cube"] = None  # it only stood for the scores' shape


def _gaps(high: Array, low: Array) -> Array:
    gaps: Array = np.subtract(high, low, out=np.zeros(len(high)), where=high > low)
    return gaps
