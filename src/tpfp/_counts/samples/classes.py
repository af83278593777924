"""The facts of rows that have a score per class."""

from collections.abc import Collection
from typing import Any, TypeAlias

import numpy as np

from tpfp._counts.samples.facts import Sample, as_floats, require_unit_range
from tpfp._counts.undefined import warn
from tpfp._inputs.models import Model
from tpfp._inputs.reading import Reading
from tpfp._inputs.table import missing_values
from tpfp._kernels.rows import ClassAxis, RowIndex, RowStatistics, Softmax, log_odds, rowwise
from tpfp._runtime import sizes
from tpfp._runtime.arrays import Array, for_kernel

Facts: TypeAlias = dict[str, Array]
Survey: TypeAlias = tuple[Any, Any, float]  # as `rowwise.range_and_sum` gives it
OF_PLACES = frozenset({"predicted", "rank"})
OF_PROBABILITIES = frozenset({"confidence", "log_loss", "squared_error"})
_FROM_ONE_PASS = OF_PLACES | OF_PROBABILITIES | {"order"}
_SUM_WARNS, _SUM_REFUSES = 0.01, 0.1  # bfloat16 misses 1 by up to 0.004, and rounded text by more


class ClassSample(Sample):
    """`rank` counts the classes ahead of the true one; the first of equals leads."""

    cube: ClassAxis
    whole: bool | None = None  # False unless the rows are in the cube's order

    @property
    def actual(self) -> Array:
        return self.true

    def __getattr__(self, name: str) -> Any:
        if name not in _FROM_ONE_PASS:
            raise AttributeError(name)
        self.prepare([name])
        return vars(self)[name]

    def prepare(self, facts: Collection[str]) -> None:
        if not (wanted := _FROM_ONE_PASS.intersection(facts).difference(vars(self))):
            return
        cube, logits = self.cube, self.reading.logits
        rows = None if self.whole is None and len(self.true) == cube.rows else self.scores
        surveyed = not logits and bool(wanted - OF_PLACES)
        # Picking rows out of planes takes ten times as long as reading them all.
        if rows is not None and cube.has_planes and not surveyed and len(rows) > cube.rows // 8:
            truth = np.zeros(cube.rows, np.int64)
            truth[rows] = self.true
            found, survey, met_nan = _one_pass(self, None, truth, wanted)
            found = {name: values[rows] for name, values in found.items()}
        else:
            found, survey, met_nan = _one_pass(self, rows, for_kernel(self.true), wanted)
        self.adopt(found, survey, cube.missing()[self.scores] if met_nan else None)

    def adopt(self, facts: Facts, survey: Survey | None, missing: Array | None) -> None:
        """Keep the facts of a pass over the scores, unless what it saw of them is wrong."""
        if missing is not None and missing.any():
            raise missing_values(self.name, self.scores[missing], self.reading.nan_policy)
        if "predicted" in facts and self.reading.threshold is not None:
            raise ValueError(
                f"threshold cannot apply: {self.name} has a score per class, and the highest wins. "
                "To cut at a threshold, pass the positive class's column."
            )
        required = not OF_PROBABILITIES.isdisjoint(facts)
        if survey is not None and (required or self.reading.logits is None):
            _check_probabilities(self.name, survey, required)
        vars(self).update(facts)


def order_of(matrix: Array, logits: bool | None) -> Array:
    """Return numbers that rank each class's rows, given a column of scores for each."""
    count, cube = len(matrix), ClassAxis(matrix[..., None])
    model = Model(
        "y_score", "classes", np.zeros(count, np.int64), np.arange(count), None, None, cube
    )
    order: Array = matrix if logits is False else ClassSample(model, Reading(logits=logits)).order
    return order


def _one_pass(
    sample: ClassSample, rows: Array | None, truth: Array, wanted: frozenset[str]
) -> tuple[Facts, Survey | None, bool]:
    """Return the facts, the survey of probabilities, and whether any score is NaN."""
    cube, logits = sample.cube, sample.reading.logits
    size, shares = len(truth), wanted & OF_PROBABILITIES
    facts: Facts = {name: np.empty(size, np.int64) for name in wanted & OF_PLACES}
    facts |= {name: np.empty(size) for name in shares}
    if "order" in wanted and logits:
        facts["order"] = np.empty((size, cube.classes))
    surveys: list[Survey] = []
    fields = 3 + ("squared_error" in wanted) if logits and shares else 0
    any_top = bool(fields) or "rank" not in wanted  # one of the two must look for NaN
    scanned = logits or not wanted.isdisjoint(OF_PLACES)

    def fill(at: slice, picked: RowIndex) -> bool:
        true, part = truth[at], {name: values[at] for name, values in facts.items()}
        met_nan = False
        if scanned:
            top = (
                part["predicted"]
                if "predicted" in part
                else np.empty(len(true) * any_top, np.int64)
            )
            met_nan = cube.scan(
                picked, true, found := RowStatistics.allocate(top, part.get("rank"), fields)
            )
            if fields:
                _fill_from_logits(part, Softmax(*found.softmax))
        if logits and "order" in part:
            part["order"][:] = log_odds(cube.matrix(picked))
        elif not logits and len(wanted) > len(wanted & OF_PLACES):
            survey = _fill_from_probabilities(part, true, cube.matrix(picked), sample.least)
            surveys.append(survey)
            met_nan = survey[0] != survey[0]
        return met_nan

    # A block is read several times, and so must stay in cache; but planes go in small tiles.
    cells = sizes.BLOCK_ROWS * (4 if cube.has_planes and wanted <= OF_PLACES else 1)
    met_nan = any(cube.each_block(fill, rows, cells))
    if "order" in wanted and not logits:
        facts["order"] = cube.matrix(slice(0, size) if rows is None else rows)
    if cube.classes == 2 and "squared_error" in facts:
        facts["squared_error"] /= 2  # as for one column, and as scikit-learn does
    return facts, rowwise.merge_ranges_and_sums(surveys) if surveys else None, met_nan


def _fill_from_logits(facts: Facts, softmax: Softmax) -> None:
    if "confidence" in facts:
        facts["confidence"][:] = softmax.confidence()
    if "log_loss" in facts:
        facts["log_loss"][:] = softmax.losses()
    if "squared_error" in facts:
        facts["squared_error"][:] = softmax.squared_errors()


def _fill_from_probabilities(facts: Facts, true: Array, scores: Array, least: float) -> Survey:
    given = rowwise.computable(as_floats(scores))
    survey = rowwise.range_and_sum_of_block(given)
    if "confidence" in facts:
        top = facts["predicted"] if "predicted" in facts else given.argmax(axis=1)
        facts["confidence"][:] = given[np.arange(len(given)), top]
    if "log_loss" in facts:
        facts["log_loss"][:] = rowwise.log_losses(true, given, least)
    if "squared_error" in facts:
        facts["squared_error"][:] = rowwise.squared_errors(true, given)
    return survey


def _check_probabilities(name: str, survey: Survey, required: bool) -> None:
    least, most, total = survey
    if required:
        require_unit_range(name, least, most)
    if abs(total - 1) <= _SUM_WARNS and least >= 0:
        return
    if required and abs(total - 1) > _SUM_REFUSES:
        raise ValueError(
            f"A row of {name} adds up to {total:.4g}, not to 1. If the scores are logits, pass "
            "logits=True."
        )
    # Without the batch's own numbers, Python shows a loop this warning only once.
    problem = "holds a negative score" if least < 0 else "does not add up to 1"
    remedy = " Pass logits=True for a softmax, or logits=False to rank each column as it is."
    warn(
        f"A row of {name} {problem}, so these are no probabilities.{'' if required else remedy}",
        UserWarning,
    )
