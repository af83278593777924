"""Draw with replacement: how many times each unit, a row or a cluster, is in a resample.

The units are cut into *tiles* whose sizes are powers of two. NumPy's multinomial gives each tile
its quota of the draws. Within a tile, a draw is then a few random bits and a write that stays in
the fastest cache, however many units there are.
"""

from typing import Any

import numpy as np

from tpfp._kernels.arrays import Array
from tpfp._kernels.jit import helper, kernel

_TILE = 16_384
_DRAW_BITS, _DRAWS_PER_WORD = 16, 4
# The constants of SplitMix64, a generator whose whole state is a counter.
_STEP, _FIRST_MIX, _SECOND_MIX = map(
    np.uint64, (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB)
)


def tiles_of(units: int) -> Array:
    """Return the sizes of the tiles that cover a stratum."""
    whole, rest = divmod(units, _TILE)
    return np.array([_TILE] * whole + [1 << bit for bit in range(_DRAW_BITS) if rest >> bit & 1])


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
def _draw_in_tile(times: Array, quota: int, counter: Any) -> Any:
    mask = np.uint64(len(times) - 1)
    for i in range(len(times)):
        times[i] = 0
    for _ in range(quota // _DRAWS_PER_WORD):
        counter += _STEP
        bits = _scrambled(counter)
        for draw in range(_DRAWS_PER_WORD):
            times[(bits >> np.uint64(_DRAW_BITS * draw)) & mask] += 1
    for _ in range(quota % _DRAWS_PER_WORD):
        counter += _STEP
        times[_scrambled(counter) & mask] += 1
    return counter


@kernel
def draw(tiles: Array, quotas: Array, seeds: Array, times: Array) -> None:
    """Fill `times[resample, unit]`. A byte is enough: the chance of 256 draws is below 1e-500."""
    for resample in range(len(seeds)):
        counter, start = seeds[resample], 0
        for tile in range(len(tiles)):
            stop = start + tiles[tile]
            counter = _draw_in_tile(times[resample, start:stop], quotas[resample, tile], counter)
            start = stop
