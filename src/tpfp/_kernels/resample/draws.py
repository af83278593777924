"""Draw with replacement: how many times each unit, a row or a cluster, is in a resample.

The units are cut into *tiles* whose sizes are powers of two. NumPy's multinomial gives each tile
its quota of the draws. Within a tile, a draw is then a few random bits and a write that stays in
the fastest cache, however many units there are.
"""

from typing import Any

import numpy as np

from tpfp._runtime.arrays import Array
from tpfp._runtime.jit import helper, kernel

_TILE = 16_384
_WORDS, _PICKS_PER_WORD = 256, 4
# The constants of SplitMix64, a generator whose whole state is a counter.
_STEP, _FIRST_MIX, _SECOND_MIX = map(
    np.uint64, (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB)
)


def tiles_of(units: int) -> Array:
    """Return the sizes of the tiles that cover a stratum."""
    whole, rest = divmod(units, _TILE)
    smaller = [1 << bit for bit in range(rest.bit_length()) if rest >> bit & 1]
    return np.array([_TILE] * whole + smaller)


def plan_draws(
    strata: list[Array], resamples: int, rng: "np.random.Generator"
) -> tuple[Array, Array]:
    """Given the tiles of each stratum, return each resample's quotas and its seed."""
    quotas = [rng.multinomial(tiles.sum(), tiles / tiles.sum(), resamples) for tiles in strata]
    return np.hstack(quotas), rng.integers(1 << 64, size=resamples, dtype=np.uint64)


@helper
def _scrambled(counter: Any) -> Any:
    bits = (counter ^ (counter >> np.uint64(30))) * _FIRST_MIX
    bits = (bits ^ (bits >> np.uint64(27))) * _SECOND_MIX
    return bits ^ (bits >> np.uint64(31))


@helper
def _draw_in_tile(times: Array, quota: int, counter: Any, words: Array) -> Any:
    """Random bits are made in a loop of their own, because that one can use vectors."""
    picks, mask = words.view(np.uint16), np.uint64(len(times) - 1)
    for i in range(len(times)):
        times[i] = 0
    for done in range(0, quota, len(picks)):
        count = min(quota - done, len(picks))
        for i in range((count + _PICKS_PER_WORD - 1) // _PICKS_PER_WORD):
            counter += _STEP
            words[i] = _scrambled(counter)
        for i in range(count):
            times[picks[i] & mask] += 1
    return counter


def draw(tiles: Array, quotas: Array, seeds: Array, times: Array) -> None:
    """Fill `times[resample, unit]`. A byte is enough: the chance of 256 draws is below 1e-500."""
    _draw(tiles, quotas, seeds, np.empty(_WORDS, np.uint64), times)


@kernel
def _draw(tiles: Array, quotas: Array, seeds: Array, words: Array, times: Array) -> None:
    for resample in range(len(seeds)):
        counter, rest = seeds[resample], times[resample]
        for tile in range(len(tiles)):
            counter = _draw_in_tile(rest[: tiles[tile]], quotas[resample, tile], counter, words)
            rest = rest[tiles[tile] :]
