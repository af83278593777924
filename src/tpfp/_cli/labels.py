"""Number the classes and the groups as they appear, and tell which class is positive."""

import re
import unicodedata
from collections.abc import Callable, Hashable
from decimal import Decimal
from functools import cache, partial

import numpy as np

from tpfp._cli.limits import NAME_LIMIT
from tpfp._cli.messages import InputError, listed, quoted, say
from tpfp._cli.stretch import MISSING_WORDS, SPREADSHEET_ERROR, WRAPPED_NUMBER, Stretch
from tpfp._inputs.labels import is_plain_binary
from tpfp._runtime.arrays import Array

MISSING = -1
_HIGHEST_GRADE = 1e300
_TRUTH_WORDS = {"true": 1, "yes": 1, "false": 0, "no": 0}
# "1,000" stays text: it may be one or a thousand.
_NUMBER = re.compile(r"[+-]?(\d{1,40}(\.\d*|,(?!\d{3}$)\d+)?|\.\d+|0,\d+)([eE][+-]?\d{1,3})?")


class Vocabulary:
    """Gives each distinct name a code, its index in `names`. Only an empty cell is missing."""

    def __init__(self) -> None:
        self.names: list[str] = []
        self._by_key: dict[Hashable, int] = {}
        self._by_spelling: dict[str, int] = {}

    def codes(self, cells: Stretch) -> Array:
        cells.refuse_longer_than(NAME_LIMIT)
        encoded = cells.values.dictionary_encode(null_encoding="encode")
        indices = encoded.indices.to_numpy()
        first_uses = cache(lambda: np.unique(indices, return_index=True)[1])

        def place_of(index: int) -> str:
            return cells.place(first_uses()[index])

        codes = []
        for index, value in enumerate(encoded.dictionary.to_pylist()):
            spelling = _spelled(value)
            if spelling not in self._by_spelling:
                self._by_spelling[spelling] = self._learn(spelling, partial(place_of, index))
            codes.append(self._by_spelling[spelling])
        by_row: Array = np.array(codes, np.int32).take(indices)
        return by_row

    def in_order(self) -> list[int]:
        """Return the codes sorted by name, with numbers first and by value."""

        def rank(code: int) -> tuple[bool, Hashable]:
            key = _key(self.names[code])
            return isinstance(key, str), key

        return sorted(range(len(self.names)), key=rank)

    def identities(self) -> Array:
        """Return a number for each code, the same for what two programs may spell differently."""
        seen: dict[Hashable, int] = {}
        meanings = (seen.setdefault(_meaning(name), len(seen)) for name in self.names)
        return np.array([*meanings, MISSING], np.int32)

    def _learn(self, spelling: str, find_place: Callable[[], str]) -> int:
        name = _tidied(spelling)
        return self._code(name, name) if name else MISSING

    def _code(self, key: Hashable, name: str) -> int:
        if key not in self._by_key:
            self._by_key[key] = len(self.names)
            self.names.append(name)
        return self._by_key[key]


class Classes(Vocabulary):
    """The true and the predicted labels. 1 and 1.0 are one class, as are TRUE and true."""

    def __init__(self, positive: str | None, graded: bool = False) -> None:
        """With `graded`, any numbers are grades of relevance."""
        super().__init__()
        self.positive, self._graded = positive, graded
        self._meanings: list[Hashable] = []
        self._places: list[str] = []

    def _learn(self, spelling: str, find_place: Callable[[], str]) -> int:
        name = _tidied(spelling)
        if name.casefold() in MISSING_WORDS or re.match(SPREADSHEET_ERROR, name):
            return MISSING
        key = _key(name)
        if key not in self._by_key:
            place = find_place()
            if is_fraction(name) and not self._graded:
                raise InputError(
                    f"{place}: {quoted(name)} is not a class label. Scores go with --score."
                )
            self._meanings.append(_meaning(name))
            self._places.append(place)
        is_whole = isinstance(key, Decimal) and key == key.to_integral_value()
        return self._code(key, str(int(key)) if is_whole else name)  # type: ignore[call-overload]

    def code_of_heading(self, name: str, where: str) -> int:
        """Return the class that a column is named after: `p_cat` serves the label "Cat"."""
        if name not in self and _meaning(name) in self._meanings:
            return self._meanings.index(_meaning(name))
        return self._learn(name, lambda: where)

    def are_below(self, count: int) -> bool:
        return all(isinstance(one, int | Decimal) and 0 <= one < count for one in self._meanings)

    def identities(self) -> Array:
        if self.has_two_sides() or self._graded:
            return super().identities()
        return np.array([*range(len(self.names)), MISSING], np.int32)

    def is_positive(self) -> Array:
        """Tell, for each code, whether it is the positive class."""
        positive = 1 if self.positive is None else _meaning(_tidied(self.positive))
        return np.array([meaning == positive for meaning in self._meanings], bool)

    def as_counted(self, codes: Array) -> Array:
        """Return whether each row is positive or, if no class is, its code."""
        return self.is_positive().take(codes) if self.has_two_sides() else codes

    def as_values(self, codes: Array) -> Array:
        """Return the rows' labels for the library, whose messages then show the real names."""
        if self.has_two_sides():
            return self.is_positive().take(codes)
        if self._graded:
            return np.array(self._meanings, np.float64).take(codes)
        is_small = (re.fullmatch(r"-?[0-9]{1,18}", name) for name in self.names)
        return np.array(self.names, np.int64 if all(is_small) else object).take(codes)

    def has_two_sides(self) -> bool:
        """Tell whether the positive class is given or evident."""
        return self.positive is not None or is_plain_binary([*set(self._meanings)])

    def require_two_sides_or_grades(self) -> None:
        if self.has_two_sides():
            return
        meanings = self._meanings
        if self._graded:
            for meaning, name, place in zip(meanings, self.names, self._places, strict=True):
                if not (isinstance(meaning, int | Decimal) and 0 <= meaning < _HIGHEST_GRADE):
                    raise InputError(
                        f"{place}: {quoted(name)} is not a grade of relevance, which is a number "
                        "from 0 up. For classes, pass --positive."
                    )
            return
        odd = next(i for i in range(len(meanings)) if not is_plain_binary([*{*meanings[: i + 1]}]))
        raise InputError(
            f"{self._places[odd]}: with the label {quoted(self.names[odd])}, the positive class "
            f"is not evident. Pass --positive; the labels are {listed(self.names)}."
        )

    def require_positive_seen(self, where: str) -> None:
        if self.positive is not None and not self.is_positive().any():
            raise InputError(
                f"{where}: no label is {quoted(self.positive)}, which --positive names. "
                f"The labels are {listed(self.names)}."
            )

    def __contains__(self, name: str) -> bool:
        return _key(_tidied(name)) in self._by_key

    def require_shared(self, where: str, true: set[int], predicted: set[int]) -> None:
        """Given the codes in each column, refuse predictions that name the classes otherwise."""
        identities = self._meanings if self.has_two_sides() else self.names
        ours, theirs = ({identities[code] for code in codes} for codes in (true, predicted))
        shown = (listed([self.names[code] for code in sorted(one)]) for one in (true, predicted))
        seen = "the true labels are {}, but the predicted ones are {}".format(*shown)
        if ours.isdisjoint(theirs):
            # A few rows of one class may all be wrong.
            kinds = {isinstance(self._meanings[code], str) for code in true | predicted}
            if len(ours | theirs) > 2 or len(kinds) > 1:
                raise InputError(
                    f"{where}: {seen}. They have no class in common. Spell the classes alike or, "
                    "if these are scores, pass --score."
                )
        elif len(ours) == len(theirs) == 2 and ours != theirs and self.positive is None:
            say(f"{where}: {seen}, so three classes are counted.")

    def mention_lookalikes(self) -> None:
        """With many classes, "a" and "A" may well be two, so they are kept apart."""
        earliest: dict[Hashable, str] = {}
        for name, meaning, place in zip(self.names, self._meanings, self._places, strict=True):
            if (other := earliest.setdefault(meaning, name)) != name:
                say(f"{place}: {quoted(name)} is counted as a class apart from {quoted(other)}.")
                return


def is_number(value: object) -> bool:
    return bool(_NUMBER.fullmatch(_tidied(_spelled(value))))


def is_fraction(value: object) -> bool:
    key = _key(re.sub(WRAPPED_NUMBER, r"\1", _tidied(_spelled(value))))
    return isinstance(key, Decimal) and key != key.to_integral_value()


def _spelled(value: object) -> str:
    if isinstance(value, float):
        return "" if value != value else repr(value).removesuffix(".0")
    return "" if value is None else str(value)


def _tidied(spelling: str) -> str:
    return unicodedata.normalize("NFC", spelling).strip()


def _key(name: str) -> Hashable:
    """Return what all spellings of a class have in common."""
    if _NUMBER.fullmatch(name):
        return Decimal(name.replace(",", "."))
    return name.casefold() if name.casefold() in _TRUTH_WORDS else name


def _meaning(name: str) -> Hashable:
    """Return what tells the positive class from the rest: here "Yes" is 1 and "Spam" is "spam"."""
    return _TRUTH_WORDS.get(name.casefold(), _key(name.casefold()))
