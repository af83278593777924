"""Scores as integers that sort the way a sweep needs them: highest score first.

A *key* is a score's bit pattern made order-preserving. A *word* is a key with the row's label
in its low bit. The label takes the place of the key's sign, so words compare correctly only
among keys of one sign, and zero is always a boundary between buckets.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from tpfp._runtime.arrays import WORDS, Array, for_kernel
from tpfp._runtime.jit import helper


class Encoding(NamedTuple):
    """How scores of one dtype become keys. All dtypes with one word share their kernels."""

    bits: np.dtype[Any]
    word: np.dtype[Any]
    flip: int  # the top bit of unsigned scores, otherwise 0
    magnitude: int  # the bits below the sign of float scores, otherwise 0
    infinity: int  # a greater magnitude is NaN


class Source(NamedTuple):
    """Rows as a kernel reads them, with the numbers of their `Encoding`."""

    bits: Array  # widened to the dtype of the words
    positive: Array
    flip: int
    magnitude: int
    infinity: int


@cache
def encoding_of(dtype: np.dtype[Any]) -> Encoding:
    bits, top_bit = np.dtype(f"i{dtype.itemsize}"), 1 << (8 * dtype.itemsize - 1)
    return Encoding(
        bits=bits,
        word=WORDS[bits],
        flip=-top_bit if dtype.kind == "u" else 0,
        magnitude=top_bit - 1 if dtype.kind == "f" else 0,
        infinity=np.array(np.inf, dtype).view(bits).item() if dtype.kind == "f" else 0,
    )


def source_of(positive: Array, scores: Array) -> Source:
    bits, word, flip, magnitude, infinity = encoding_of(scores.dtype)
    widened = for_kernel(scores.view(bits), None if bits is word else WORDS)
    return Source(widened, for_kernel(positive), flip, magnitude, infinity)


@helper
def float_bits(value: Any) -> Any:
    return np.float64(value).view(np.int64)


@helper
def key_of(bits: Any, flip: int, magnitude: int) -> Any:
    """Higher scores get lower keys, and -0.0 gets the key of 0.0."""
    narrow = type(bits)  # 32-bit sums fill twice the vector lanes
    fold = narrow((np.int64(bits) >> 63) & magnitude)
    return np.int64(narrow(~(narrow((bits ^ fold) + (fold & 1)) ^ narrow(flip))))


@helper
def bits_of(key: Any, flip: int, magnitude: int) -> Any:
    """Undo `key_of`."""
    ascending = ~key ^ flip
    fold = (ascending >> 63) & magnitude
    return (ascending - (fold & 1)) ^ fold


@helper
def origin_of(key: Any, words: Array) -> Any:
    """Return the middle of the keys with this key's sign; a word holds the distance from it."""
    quarter = np.int64(1) << (np.iinfo(words.dtype).bits - 2)
    return quarter if key >= 0 else -quarter


@helper
def word_of(key: Any, positive: Any, words: Array) -> Any:
    quarter = origin_of(0, words)
    return ((key & (2 * quarter - 1)) - quarter) * 2 + np.int64(positive)
