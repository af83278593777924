"""A value keeps its code from page to page, whichever way it is looked up."""

import numpy as np
import pyarrow as pa
import pytest

from tpfp._cli.io import keys
from tpfp._cli.io.labels import MISSING, Vocabulary
from tpfp._cli.io.source import ColumnChunk

POOLS = {
    "narrow": pa.array([-128, -1, 0, 5, 127, None], pa.int8()),
    "dense": pa.array(range(1000, 1040), pa.int32()),
    "extremes": pa.array([3, 4, 6, -(2**63), 2**63 - 1, 2**32 + 3], pa.int64()),
    "unsigned": pa.array([0, 1, 2**64 - 1, 2**63, None], pa.uint64()),
    "text": pa.array(["a", "b", "10", "9", "", None]),
    "one byte": pa.array(["0", "1", "y", "0", "1", None]),
    "two bytes in all": pa.array(["0", "1", "", "01", "\N{MICRO SIGN}"]),
    "floats": pa.array([1.5, 2.5, -7.25, None]),
}


@pytest.mark.parametrize("cached", [3, 1000])
@pytest.mark.parametrize("pool", POOLS.values(), ids=POOLS)
def test_each_code_stands_for_its_cell(pool, cached, monkeypatch):
    monkeypatch.setattr(keys, "_CACHED_VALUES", cached)
    rng, vocabulary = np.random.default_rng(0), Vocabulary()
    for reach in np.linspace(1, len(pool), 30).astype(int):
        page = pool.take(rng.integers(0, reach, 5))
        codes = vocabulary.codes(ColumnChunk("p", "g", range(5), page))
        names = ["" if code == MISSING else vocabulary.names[code] for code in codes]
        assert names == ["" if cell is None else str(cell) for cell in page.to_pylist()]


def test_numbers_come_first_and_by_value():
    vocabulary = Vocabulary()
    names = ["b", "10", "-1", "9.5", "A", "009", "1e3", "true"]
    vocabulary.codes(ColumnChunk("p", "g", range(8), pa.array(names)))
    in_order = [vocabulary.names[code] for code in vocabulary.in_order()]
    assert in_order == ["-1", "009", "9.5", "10", "1e3", "A", "b", "true"]


@pytest.mark.parametrize("distinct", [1, 40, 3000])
def test_stored_ids_share_a_code_only_if_they_are_equal(distinct, use_path):
    use_path("hashed")  # for its threads
    rng, store = np.random.default_rng(0), keys.KeyStore()
    pages = [[f"u{n}" for n in rng.integers(distinct, size=size)] for size in (700, 1, 1500, 9)]
    kept_at = [store.add(ColumnChunk("p", "id", range(len(p)), pa.array(p)))[0] for p in pages]
    ids, codes = np.concatenate(pages), store.codes()[np.concatenate(kept_at)]
    assert {*codes} == {*range(len({*ids}))}
    assert len({*zip(ids, codes, strict=True)}) == len({*ids})
