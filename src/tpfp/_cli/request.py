"""What the user asked to have read."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Request:
    """The fields are the command's arguments. A column left out is looked for by its name."""

    files: tuple[str, ...]
    label: str | None = None
    scores: tuple[str, ...] = ()
    preds: tuple[str, ...] = ()
    weight: str | None = None
    by: str | None = None
    positive: str | None = None
    drop_missing: bool = False
    encoding: str | None = None
    decimal: str | None = None
    sheet: str | None = None

    @property
    def columns(self) -> list[str]:
        named = self.label, *self.scores, *self.preds, self.weight, self.by
        return [name for name in named if name is not None]
