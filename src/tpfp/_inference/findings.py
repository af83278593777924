"""The fewest slices that explain a gate's failures.

One broken slice also fails the slices that overlap it. So take the slice whose loss is strongest,
leave its rows out, test the other failures again, and repeat while any remains. This is the greedy
method for set cover. It decides no verdict, so it needs no correction of its own.
"""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from statistics import NormalDist

import numpy as np

from tpfp._inference.checks import Checks, Tester
from tpfp._inference.methods import MarginTests
from tpfp._inference.slicing import Slicing
from tpfp._results.gate import COVERAGE, is_overall
from tpfp._runtime.arrays import Array

# How many times a slice's loss a part of it must lose:
_WORSE = 1.25  # to be tried as the whole cause
_FAR_WORSE = 3  # to be named beside it
_P_UNSOUND = 0.01  # below it, the rest of a slice shows that its parts are not the whole cause
_KEPT_EVIDENCE = 0.75  # of the log of its p-value, by a failure that is not yet explained
_MOST_ROUNDS = 20  # after these, all the failures of one key or pair are taken at once


def explain(checks: Checks, worse: Array, testers: Mapping[str, Tester], level: float) -> list[int]:
    """Return the checks that name the findings. `worse` lists the failures, the clearest first.

    What one metric finds is left out for the next. Coverage has rows of its own.
    """
    found: list[int] = []
    # Bonferroni's bound, as Holm's is no bound at all once most checks have failed.
    p_critical = (1 - level) / max(1, int(np.count_nonzero(~np.isnan(checks.p_loss))))
    overall = is_overall(checks.key)
    is_coverage = checks.metric == COVERAGE
    for metric in dict.fromkeys(checks.metric[worse].tolist()):
        own = checks.metric == metric
        earlier = [at for at in found if is_coverage[at] == (metric == COVERAGE)]
        numbers = np.union1d(worse[own[worse]], np.flatnonzero(own & overall))
        left_out = _rows_of(checks, [at for at in earlier if not overall[at]])
        search = _Search(checks.take(numbers), testers[metric], p_critical, left_out)
        search.open &= np.isin(numbers, worse)
        if overall[earlier].any():
            search.explain(search.far_worse(int(overall[numbers].argmax())))
        else:
            search.explain(search.open)
        found += numbers[search.found].tolist()
    return found


class _Search:
    """The failures of one metric. `loss`, `error` and `rows` are of the rows not yet left out."""

    def __init__(
        self, checks: Checks, tester: Tester, p_critical: float, left_out: Array | None
    ) -> None:
        self.checks = checks
        self.tester = tester
        self.z = -NormalDist().inv_cdf(p_critical)
        # A failure that was barely shown would otherwise vanish with any few of its rows.
        self.p_open = np.maximum(p_critical, checks.p_loss**_KEPT_EVIDENCE)
        self.whole_loss = _loss(checks)
        self.loss = self.whole_loss.copy()
        self.error = _std_error(checks)
        self.rows = checks.rows.copy()
        self.open = np.ones(len(self.rows), np.bool_)
        self.found: list[int] = []
        self.left_out = left_out
        self.slicings = {*checks.slicing}
        self.stale = set() if left_out is None else {*self.slicings}  # to be tested again
        self.opened: set[int] = set()  # the slices whose parts have had their turn

    def explain(self, among: Array) -> None:
        while len(candidates := np.flatnonzero(among & self.open)):
            strength = self.loss[candidates] * np.sqrt(self.rows[candidates])
            depth = np.array([len(one.keys) for one in self.checks.slicing[candidates]])
            best = int(candidates[np.lexsort((depth, -self.rows[candidates], -strength))[0]])
            if self.checks.slicing[best] in self.stale:
                self._refresh(self.checks.slicing[best])
            elif best in self.opened or len(self.found) >= _MOST_ROUNDS:
                self._take(best)
            else:
                self.opened.add(best)
                self.explain(self._ahead_of(best))

    def far_worse(self, whole: int) -> Array:
        return self._parts(whole, _FAR_WORSE, self.z)

    def _parts(self, whole: int, times: float, z: float) -> Array:
        """Flag the open slices within this one that lose so many times as much, by `z` errors."""
        bound = times * np.fmax(self.whole_loss[whole], 0)
        flags = self.open & (self.loss - z * self.error > bound)
        flags[flags] = _within(self.checks, np.flatnonzero(flags), whole)
        flags[whole] = False
        return np.asarray(flags)

    def _ahead_of(self, whole: int) -> Array:
        """Several faults add up in a slice that holds them all, whose other rows may be sound."""
        parts = self._parts(whole, _WORSE, self.z / 2)
        if not parts.any():
            return parts
        rest = self._tested_without(self.checks.slicing[whole], self._and(np.flatnonzero(parts)))
        if (rest.p_loss[rest.cell == self.checks.cell[whole]] < _P_UNSOUND).any():
            return self.far_worse(whole)
        return parts

    def _take(self, best: int) -> None:
        slicing = self.checks.slicing[best]
        earlier = np.array(self.found, np.intp)
        alike = self.whole_loss[earlier] <= _FAR_WORSE * self.whole_loss[best]
        taken = np.array([best])
        if len(earlier) >= _MOST_ROUNDS:
            taken = np.flatnonzero(self.open & (self.checks.slicing == slicing))
        self.found = [*earlier[~(alike & _within(self.checks, earlier, best))], *taken]
        self.left_out = self._and(taken)
        self.open[taken] = False
        self.open &= not self.left_out.all()
        self.stale = self.slicings - {slicing}

    def _refresh(self, slicing: Slicing) -> None:
        assert self.left_out is not None
        own = np.flatnonzero(self.open & (self.checks.slicing == slicing))
        rest = self._tested_without(slicing, self.left_out)
        _, ours, theirs = np.intersect1d(self.checks.cell[own], rest.cell, return_indices=True)
        self.open[own] = False
        own = own[ours]
        rest = rest.take(theirs)
        self.open[own] = rest.p_loss < self.p_open[own]
        self.loss[own] = _loss(rest)
        self.error[own] = _std_error(rest)
        self.rows[own] = rest.rows
        self.stale.remove(slicing)

    def _tested_without(self, slicing: Slicing, rows: Array) -> Checks:
        return Checks.joined(self.tester([slicing.without(rows)]))

    def _and(self, more: Array) -> Array:
        """Flag the rows that are left out, and those of these checks."""
        rows = _rows_of(self.checks, more)
        assert rows is not None
        return rows if self.left_out is None else rows | self.left_out


def _loss(checks: Checks) -> Array:
    """To have no value any more is the worst."""
    return np.where(checks.lost, math.inf, -checks.gain)


def _std_error(checks: Checks) -> Array:
    return np.where(np.isinf(_loss(checks)), 0, MarginTests(*checks.tests.T).std_error)


def _by_slicing(checks: Checks, numbers: Iterable[int]) -> Iterator[tuple[Array, list[int]]]:
    """Yield the rows' cells in each slicing, and which of the `numbers` are its checks."""
    found: dict[Slicing, list[int]] = {}
    for at in numbers:
        found.setdefault(checks.slicing[at], []).append(at)
    return ((slicing.cells(), own) for slicing, own in found.items())


def _rows_of(checks: Checks, numbers: Sequence[int] | Array) -> Array | None:
    """Flag the rows that are in any of these checks' slices; None if there are no checks."""
    rows = None
    for cells, own in _by_slicing(checks, numbers):
        flags = np.isin(cells, checks.cell[own].astype(cells.dtype), kind="sort")  # quick for a few
        rows = flags if rows is None else rows | flags
    return rows


def _within(checks: Checks, numbers: Array, whole: int) -> Array:
    """Tell for each of these checks whether its rows are all in the slice of another."""
    flags = np.ones(len(checks.cell), np.bool_)
    if len(numbers) and checks.slicing[whole].keys:
        outside = checks.slicing[whole].cells() != checks.cell[whole]
        for cells, own in _by_slicing(checks, numbers):
            flags[own] = ~np.isin(checks.cell[own], cells[outside])
    return np.asarray(flags[numbers])
