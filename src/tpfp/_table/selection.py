"""Several metrics at once: each summary that they need is made a single time."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tpfp._counts.samples import LabelSample, Sample
from tpfp._counts.summaries import ClassValues, Thresholds
from tpfp._counts.undefined import warn_undefined
from tpfp._inputs.grouping import Grouping
from tpfp._kernels.groups import GroupAreas
from tpfp._runtime.arrays import Array
from tpfp._table.metric import Metric


class Selection:
    """The values come in the order of `metrics`, and the summaries in that of `kinds`."""

    def __init__(self, metrics: Sequence[Metric]) -> None:
        self.metrics, self.names = metrics, [metric.name for metric in metrics]
        self.kinds = [*dict.fromkeys(metric.summary for metric in metrics)]
        self.facts = frozenset(fact for kind in self.kinds for fact in kind.facts())
        self._needs_check = any(metric.entry.of_probabilities for metric in metrics)
        self._places = [self.kinds.index(metric.summary) for metric in metrics]

    def prepare(self, sample: Sample) -> None:
        """Check that the rows can serve every metric, and work out the facts that they need."""
        for metric in self.metrics:
            metric.require_form(sample.form)
        sample.prepare(self.facts)
        if self._needs_check and not sample.reading.logits:  # before a stream keeps the scores
            (sample.cells if isinstance(sample, LabelSample) else sample).prepare(["confidence"])

    def summarise(self, sample: Sample, groups: Grouping | None = None) -> list[Any]:
        self.prepare(sample)
        return [kind.of(sample, groups) for kind in self.kinds]

    def add(self, first: list[Any], second: list[Any]) -> list[Any]:
        return [kind.add(*both) for kind, *both in zip(self.kinds, first, second, strict=True)]

    def values(self, summaries: list[Any], warn: bool = True) -> list[Array]:
        """Return each metric's value in each group; NaN, in silence, where it is undefined."""
        places = zip(self.metrics, self._places, strict=True)
        return [metric.values(summaries[place], warn) for metric, place in places]

    def measure(
        self, sample: Sample, groups: Grouping | None = None, warn: bool = True
    ) -> list[Array]:
        """Return the `values` of these rows' summaries, by the quickest way."""
        self.prepare(sample)
        summaries, found = {}, []
        areas: dict[int, GroupAreas] = {}
        for metric, place in zip(self.metrics, self._places, strict=True):
            kind, area = metric.summary, metric.entry.area
            # One table per group would cost a call each; the areas have a kernel for all groups.
            if area and isinstance(kind, Thresholds) and (groups or self._places.count(place) == 1):
                if groups is None:
                    by_class = kind.areas(area, sample, metric.average == "weighted")
                else:
                    both = areas[place] = areas.get(place) or kind.areas_in_groups(sample, groups)
                    by_class = ClassValues(area.of_groups(both), both[0], *kind.classes(sample))
                with np.errstate(all="ignore"):
                    found.append(metric.combine(by_class, warn))
                continue
            if place not in summaries:
                summaries[place] = kind.of(sample, groups)
            found.append(metric.values(summaries[place], warn))
        return found

    def as_floats(self, values: list[Array]) -> dict[str, float]:
        """Return the values of a single group by name, with a warning for each that is NaN."""
        found = {}
        for metric, value in zip(self.metrics, values, strict=True):
            found[metric.name] = number = value.item()
            if number != number:
                reason = metric.entry.undefined_when
                warn_undefined(f"{metric.name} is undefined, so it is NaN: {reason}.")
        return found
