"""What the user asked to have read and measured."""

from dataclasses import dataclass

from tpfp._table import find_metric

MODEL_KINDS = "scores", "preds", "class_scores"
# What is known of a row besides its predictions. Any of several matched files may hold it.
FACTS = "label", "weight", "query", "cluster", "by"


@dataclass(frozen=True)
class Request:
    """The fields are the command's arguments. A column left out is looked for by its name."""

    files: tuple[str, ...]
    truth: str | None = None
    ids: tuple[str, ...] = ()
    label: str | None = None
    scores: tuple[str, ...] = ()
    preds: tuple[str, ...] = ()
    class_scores: tuple[str, ...] = ()  # patterns, or columns of lists
    weight: str | None = None
    query: str | None = None
    cluster: str | None = None
    by: tuple[str, ...] = ()
    positive: str | None = None
    drop_missing: bool = False
    no_header: bool = False
    encoding: str | None = None
    decimal: str | None = None
    sheet: str | None = None
    metrics: tuple[str, ...] = ()
    logits: bool = False
    threshold: float | None = None

    def named(self, *kinds: str) -> list[tuple[str, str]]:
        """Return the columns in these fields, each after the name of its field."""
        given = ((kind, getattr(self, kind)) for kind in kinds)
        return [
            (kind, name)
            for kind, names in given
            for name in (names if isinstance(names, tuple) else [names])
            if name is not None
        ]

    @property
    def models(self) -> list[str]:
        return [name for _, name in self.named(*MODEL_KINDS)]

    @property
    def columns(self) -> list[str]:
        return [name for _, name in self.named(*FACTS, *MODEL_KINDS, "ids")]

    def kind_of(self, model: str) -> str:
        return next(kind for kind, name in self.named(*MODEL_KINDS) if name == model)

    @property
    def is_graded(self) -> bool:
        """Whether the labels may be grades of relevance."""
        return self.query is not None or any(find_metric(one).entry.graded for one in self.metrics)

    @property
    def cut(self) -> float:
        """The threshold, given or not."""
        return (0 if self.logits else 0.5) if self.threshold is None else self.threshold
