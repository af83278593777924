"""Encode classes and groups as integer codes, and tell which class is positive."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from decimal import Decimal
from functools import cache, partial
from itertools import count
from typing import Any

import numpy as np
import pyarrow as pa

from tpfp._cli.io.keys import UNSEEN, CodeCache
from tpfp._cli.io.source import (
    MISSING_NUMBER,
    MISSING_WORDS,
    NAME_LIMIT,
    SPREADSHEET_ERROR,
    WRAPPED_NUMBER,
    ColumnChunk,
    first,
)
from tpfp._cli.messages import InputError, listed, quoted, say
from tpfp._inputs.grouping import are_bands, band_order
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
        self._caches: dict[pa.DataType, CodeCache] = defaultdict(CodeCache)

    def codes(self, cells: ColumnChunk) -> Array:
        cells.refuse_longer_than(NAME_LIMIT)
        known = self._caches[cells.values.type]
        codes = known.find(cells.values)
        if codes.min(initial=0) > UNSEEN:
            return codes
        unseen = np.flatnonzero(codes == UNSEEN)
        encoded = cells.values.take(unseen).dictionary_encode(null_encoding="encode")
        indices = encoded.indices.to_numpy()
        first_uses = cache(lambda: unseen[np.unique(indices, return_index=True)[1]])

        def place_of(index: int) -> str:
            return cells.place(first_uses()[index])

        if pa.types.is_integer(encoded.dictionary.type):  # as `_spelled` would, but at once
            spellings = encoded.dictionary.cast(pa.string()).fill_null("").to_pylist()
        else:
            spellings = [*map(_spelled, encoded.dictionary.to_pylist())]
        found = np.array(self._learn_all(spellings, place_of), np.int32)
        known.add(encoded.dictionary, found)
        codes[unseen] = found.take(indices)
        return codes

    def codes_of(self, names: Iterable[str]) -> Array:
        """Return the codes of groups by their `names`."""
        return np.array([self._by_key[name] for name in names], np.intp)

    def in_order(self) -> list[int]:
        """Return the codes sorted by name, with numbers first and by value, and bands in order."""
        if are_bands(names := np.array(self.names, object)):
            return [*band_order(names).tolist()]
        if self._are_digits():
            return [*np.argsort(names.astype(np.int64), kind="stable").tolist()]
        keys: list[Any] = [*map(_key, self.names)]
        numbers = [code for code, key in enumerate(keys) if not isinstance(key, str)]
        words = [code for code, key in enumerate(keys) if isinstance(key, str)]
        return sorted(numbers, key=keys.__getitem__) + sorted(words, key=keys.__getitem__)

    def identities(self) -> Array:
        """Return a number for each code, equal for names such as "1" and "True"."""
        seen: dict[Hashable, int] = {}
        loose_keys = (seen.setdefault(_loose_key(name), len(seen)) for name in self.names)
        return np.array([*loose_keys, MISSING], np.int32)

    def warn_of_lookalikes(self, where: str) -> None:
        """Report the first two names that differ only in letter case or spacing."""
        if self._are_digits():
            return
        if pair := _first_repeat(" ".join(name.casefold().split()) for name in self.names):
            name, other = (quoted(self.names[code]) for code in pair)
            say(f"{where}: {name} is counted as a group apart from {other}.")

    def _are_digits(self) -> bool:
        """Tell whether the names are like most ids, of which there may be a million."""
        return "".join(self.names).isdecimal() and max(map(len, self.names)) <= 18

    def _learn_all(self, spellings: list[str], place_of: Callable[[int], str]) -> list[int]:
        is_plain = (text := "".join(spellings)).isascii() and text.isalnum()
        names = spellings if is_plain else [*map(_normalized, spellings)]
        new = [name for name in dict.fromkeys(names) if name and name not in self._by_key]
        self._by_key.update(zip(new, count(len(self.names))))
        self.names += new
        return [self._by_key.get(name, MISSING) for name in names]


class ClassVocabulary(Vocabulary):
    """The true and the predicted labels. 1 and 1.0 are one class, as are TRUE and true."""

    def __init__(self, positive: str | None, graded: bool = False, clips: bool = False) -> None:
        """With `graded`, numbers from 0 up are grades of relevance; `clips` makes lower ones 0."""
        super().__init__()
        self.positive = positive
        self._graded = graded
        self._lowest_grade = -_HIGHEST_GRADE if clips else 0
        self._loose_keys: list[Hashable] = []
        self._places: list[str] = []
        self._by_spelling: dict[str, int] = {}

    def _learn_all(self, spellings: list[str], place_of: Callable[[int], str]) -> list[int]:
        new = [pair for pair in enumerate(spellings) if pair[1] not in self._by_spelling]
        # What a full stop means depends on the other names, so it is learnt last.
        for index, spelling in sorted(new, key=lambda pair: pair[1].strip() == MISSING_NUMBER):
            self._by_spelling[spelling] = self._learn(spelling, partial(place_of, index))
        return [self._by_spelling[spelling] for spelling in spellings]

    def _learn(self, spelling: str, find_place: Callable[[], str]) -> int:
        name = _normalized(spelling)
        if name.casefold() in MISSING_WORDS or re.match(SPREADSHEET_ERROR, name):
            return MISSING
        if name == MISSING_NUMBER and not any(isinstance(one, str) for one in self._loose_keys):
            return MISSING  # among words it may be a class, such as a part of speech
        key = _key(name)
        if key not in self._by_key:
            place = find_place()
            if is_fraction(name) and not self._graded:
                raise InputError(
                    f"{place}: {quoted(name)} is not a class label. Scores go with --score. For a "
                    "continuous target, ask only for metrics such as --metric mae."
                )
            self._loose_keys.append(_loose_key(name))
            self._places.append(place)
            is_whole = isinstance(key, Decimal) and key == key.to_integral_value()
            self._by_key[key] = len(self.names)
            self.names.append(str(int(key)) if is_whole else name)  # type: ignore[call-overload]
        return self._by_key[key]

    def code_of_heading(self, name: str, where: str) -> int:
        """Return the class that a column is named after: `p_cat` serves the label "Cat"."""
        if name not in self and _loose_key(name) in self._loose_keys:
            return self._loose_keys.index(_loose_key(name))
        return self._learn(name, lambda: where)

    def are_below(self, count: int) -> bool:
        return all(isinstance(one, int | Decimal) and 0 <= one < count for one in self._loose_keys)

    def identities(self) -> Array:
        if self.is_binary() or self._graded:
            return super().identities()
        return np.array([*range(len(self.names)), MISSING], np.int32)

    def is_positive(self) -> Array:
        """Tell, for each code, whether it is the positive class."""
        positive = 1 if self.positive is None else _loose_key(_normalized(self.positive))
        return np.array([loose_key == positive for loose_key in self._loose_keys], bool)

    def as_counted(self, codes: Array) -> Array:
        """Return whether each row is positive or, if no class is, its code."""
        if not self.is_binary():
            return codes
        positive = np.flatnonzero(flags := self.is_positive())
        return codes == positive.item() if len(positive) == 1 else flags.take(codes)  # the quicker

    def as_values(self, codes: Array) -> Array:
        """Return the rows' labels for the library, whose messages then show the real names."""
        if self.is_binary():
            return self.as_counted(codes)
        if self._graded:
            return np.array(self._loose_keys, np.float64).clip(0).take(codes)
        is_small = (re.fullmatch(r"-?[0-9]{1,18}", name) for name in self.names)
        return np.array(self.names, np.int64 if all(is_small) else object).take(codes)

    def is_binary(self) -> bool:
        """Tell whether the positive class is given or evident."""
        return self.positive is not None or is_plain_binary([*set(self._loose_keys)])

    def require_binary_or_graded(self) -> None:
        if self.is_binary():
            return
        loose_keys = self._loose_keys
        if self._graded:
            for loose_key, name, place in zip(loose_keys, self.names, self._places, strict=True):
                is_grade = isinstance(loose_key, int | Decimal) and (
                    self._lowest_grade <= loose_key < _HIGHEST_GRADE
                )
                if not is_grade:
                    raise InputError(
                        f"{place}: {quoted(name)} is not a grade of relevance, which is a number "
                        "from 0 up. For classes, pass --positive."
                    )
            return
        odd = next(
            i for i in range(len(loose_keys)) if not is_plain_binary([*{*loose_keys[: i + 1]}])
        )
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

    def warn_of_full_stop(self) -> None:
        if (code := self._by_key.get(MISSING_NUMBER)) is not None:
            say(
                f"{self._places[code]}: '.' is counted as a class, as the others are words. If it "
                "stands for a missing value, leave such cells empty."
            )

    def is_relevant(self) -> Array:
        """Tell, for each code, whether it is the positive class or a grade above 0."""
        return self.as_values(np.arange(len(self.names))) > 0

    def are_their_values(self) -> bool:
        """Tell whether `as_values` leaves each label the number that it is."""
        numbers = [float(key) if isinstance(key, Decimal) else key for key in self._loose_keys]
        return bool(self.as_values(np.arange(len(numbers))).tolist() == numbers)

    def irrelevant(self) -> int:
        """Return the code of a class that is not relevant, adding one if there is none."""
        if (code := first(~self.is_relevant())) is not None:
            return code
        return self._learn("0" if self.positive is None else f"not {self.positive}", str)

    def find(self, name: str, option: str) -> int:
        """Return the code of a class that the user typed."""
        name = _normalized(name)
        if name in self:
            return self._by_key[_key(name)]
        if _loose_key(name) in self._loose_keys:
            return self._loose_keys.index(_loose_key(name))
        raise InputError(
            f"no label is {quoted(name)}, which {option} names. "
            f"The labels are {listed(self.names)}."
        )

    def __contains__(self, name: object) -> bool:
        return _key(_normalized(str(name))) in self._by_key

    def require_shared(self, where: str, true: set[int], predicted: set[int]) -> None:
        """Given the codes in each column, refuse predictions that name the classes otherwise."""
        identities = self._loose_keys if self.is_binary() else self.names
        ours, theirs = ({identities[code] for code in codes} for codes in (true, predicted))
        shown = (listed([self.names[code] for code in sorted(one)]) for one in (true, predicted))
        seen = "the true labels are {}, but the predicted ones are {}".format(*shown)
        if ours.isdisjoint(theirs):
            # A few rows of one class may all be wrong.
            kinds = {isinstance(self._loose_keys[code], str) for code in true | predicted}
            if len(ours | theirs) > 2 or len(kinds) > 1:
                raise InputError(
                    f"{where}: {seen}. They have no class in common. Spell the classes alike or, "
                    "if these are scores, pass --score."
                )
        elif len(ours) == len(theirs) == 2 and ours != theirs and self.positive is None:
            say(f"{where}: {seen}, so three classes are counted.")

    def warn_of_lookalike_classes(self) -> None:
        """Report the first two classes such as "a" and "A", which are counted apart."""
        if pair := _first_repeat(self._loose_keys):
            name, other = (quoted(self.names[code]) for code in pair)
            say(f"{self._places[pair[0]]}: {name} is counted as a class apart from {other}.")


def _first_repeat(keys: Iterable[Hashable]) -> tuple[int, int] | None:
    """Return the index of the first key that repeats an earlier one, and that one's index."""
    earliest: dict[Hashable, int] = {}
    for index, key in enumerate(keys):
        if earliest.setdefault(key, index) != index:
            return index, earliest[key]
    return None


def is_number(value: object) -> bool:
    return bool(_NUMBER.fullmatch(_normalized(_spelled(value))))


def is_fraction(value: object) -> bool:
    key = _key(re.sub(WRAPPED_NUMBER, r"\1", _normalized(_spelled(value))))
    return isinstance(key, Decimal) and key != key.to_integral_value()


def _spelled(value: object) -> str:
    if isinstance(value, float):
        return "" if value != value else repr(value).removesuffix(".0")
    return "" if value is None else str(value)


def _normalized(spelling: str) -> str:
    return unicodedata.normalize("NFC", spelling).strip()


def _key(name: str) -> Hashable:
    """Return what all spellings of a class have in common."""
    if _NUMBER.fullmatch(name):
        return Decimal(name.replace(",", "."))
    return name.casefold() if name.casefold() in _TRUTH_WORDS else name


def _loose_key(name: str) -> Hashable:
    """Return a key that ignores letter case and reads "yes" and "true" as 1."""
    return _TRUTH_WORDS.get(name.casefold(), _key(name.casefold()))
