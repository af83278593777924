"""The lines that a user would write by hand in NumPy or PyTorch, which check nothing."""

import math
from functools import partial
from importlib.util import find_spec
from typing import NamedTuple

import numpy as np

from . import measure
from .contestants import flat
from .distributions import predictions
from .workloads import MAX_ROWS, M

ROWS = [32, 1024, 32_768, M]
BATCHES = [32, 256, 4096]
CLASSES = [2, 10, 100, 1000, 50_000]
_MAX_CELLS = 50 * M  # of a batch
_EPOCH_CELLS = 4 * M
_MAX_STEPS = 500


class Race(NamedTuple):
    ours: object
    theirs: object

    def speed_up(self):
        """Return how many times as long the hand-written line takes."""
        assert np.allclose(flat(self.ours()), self.theirs(), rtol=1e-4)
        return measure.ratio_of_times(self.theirs, self.ours, pairs=7)


def _f1(y, predicted):
    return 2 * np.count_nonzero(predicted & (y == 1)) / (np.count_nonzero(predicted) + y.sum())


_IN_NUMPY = {
    "accuracy": lambda y, p: np.count_nonzero((p >= 0.5) == y) / len(y),
    "f1": lambda y, p: _f1(y, p >= 0.5),
    "brier": lambda y, p: ((y - p) ** 2).mean(),
    "log_loss": lambda y, p: -np.log(np.where(y, p, 1 - p), dtype=float).mean(),
    "mae": lambda y, p: np.abs(y - p).mean(),
}


def _one_call(name, rows):
    import tpfp

    y, p = predictions(min(rows, MAX_ROWS), "smooth", "float32")
    return Race(partial(tpfp.measure, y, p, name), partial(_IN_NUMPY[name], y, p))


def _loss_of_logits(rows):
    import torch

    import tpfp

    y, z = map(torch.from_numpy, predictions(min(rows, MAX_ROWS), "logits", "float32"))
    loss = torch.nn.functional.binary_cross_entropy_with_logits
    ours = partial(tpfp.measure, y, z, "log_loss", logits=True)
    return Race(ours, lambda: loss(z.double(), y.double()).item())


def _hits(rows):
    import torch

    import tpfp

    side = max(math.isqrt(min(rows, MAX_ROWS)), 6)
    y, z = torch.eye(side, dtype=torch.bool), _logits(side, side)
    ours = partial(tpfp.measure, y, z, "hit@5", task="binary", query=np.arange(side))
    return Race(ours, lambda: y.gather(1, z.topk(5).indices).any(1).double().mean().item())


def _logits(rows, classes):
    import torch

    return torch.randn(rows, classes, generator=torch.Generator().manual_seed(0))


def _loss_and_accuracy(y, z, steps):
    from torch.nn.functional import cross_entropy

    loss = right = 0
    for _ in range(steps):
        loss += cross_entropy(z, y).item()
        right += (z.argmax(1) == y).sum().item()
    return loss / steps, right / steps / len(y)


def _accuracy(y, z, steps):
    return sum((z.argmax(1) == y).sum().item() for _ in range(steps)) / steps / len(y)


def _multilabel_f1(y, z, steps):
    tp = either = 0
    for _ in range(steps):
        predicted = z >= 0
        tp += (predicted & y).sum(0)
        either += predicted.sum(0) + y.sum(0)
    return (2 * tp / either).mean().item()


# title: (the metrics, their options, the loop by hand)
_LOOPS = {
    "accuracy": (["accuracy"], {}, _accuracy),
    "loss and accuracy": (["log_loss", "accuracy"], {}, _loss_and_accuracy),
    "multilabel F1": (["f1_macro"], {"task": "multilabel"}, _multilabel_f1),
}


def _epoch(title, rows, classes):
    import tpfp

    names, options, loop = _LOOPS[title]
    rows = min(rows, max(100 * MAX_ROWS // classes, 2))
    steps = min(_MAX_STEPS, max(min(_EPOCH_CELLS, MAX_ROWS) // (rows * classes), 2))
    z = _logits(rows, classes)
    y = z.roll(1, 0).argmax(1)
    if options:
        y = z.roll(1, 0) + z > 0
        y[0] = True  # so that every label's F1 is defined

    def ours():
        metrics = tpfp.MetricSet(names, logits=True, **options)
        for _ in range(steps):
            metrics.update(y, z)
        return metrics.result()

    return Race(ours, partial(loop, y, z, steps))


def _calls():
    for name in _IN_NUMPY:
        yield f"{name}, NumPy", {rows: partial(_one_call, name, rows) for rows in ROWS}
    if find_spec("torch"):
        yield "log_loss of logits, PyTorch", {rows: partial(_loss_of_logits, rows) for rows in ROWS}
        yield "hit@5 of a square, PyTorch", {rows: partial(_hits, rows) for rows in ROWS}


def _epochs():
    for title in _LOOPS if find_spec("torch") else ():
        for rows in BATCHES:
            fitting = [classes for classes in CLASSES if rows * classes <= _MAX_CELLS]
            yield (
                f"{title}, batches of {rows:,}",
                {c: partial(_epoch, title, rows, c) for c in fitting},
            )


# heading: (what its columns count, their sizes, a row of races for each title)
TABLES = {
    "One call": ("rows", ROWS, dict(_calls())),
    "An epoch, beside PyTorch": ("classes", CLASSES, dict(_epochs())),
}
RACES = {
    f"{title}, {size:,} {unit}": race
    for unit, _, rows in TABLES.values()
    for title, races in rows.items()
    for size, race in races.items()
}
