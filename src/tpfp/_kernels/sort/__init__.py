"""Turn scores into integer keys, and order them."""

from tpfp._kernels.sort.buckets import estimate_distinct, sample_keys
from tpfp._kernels.sort.keys import (
    Encoding,
    Source,
    bits_of,
    encoding_of,
    float_bits,
    key_of,
    origin_of,
    source_of,
)
from tpfp._kernels.sort.order import copy, count_distinct, load_for, room_for, sort_rows
from tpfp._kernels.sort.partitioning import (
    Partition,
    bucket_ranges,
    partition,
    rank_bucket,
    sort_bucket,
    with_room,
)

__all__ = [
    "Encoding",
    "Partition",
    "Source",
    "bits_of",
    "bucket_ranges",
    "copy",
    "count_distinct",
    "encoding_of",
    "estimate_distinct",
    "float_bits",
    "key_of",
    "load_for",
    "origin_of",
    "partition",
    "rank_bucket",
    "room_for",
    "sample_keys",
    "sort_bucket",
    "sort_rows",
    "source_of",
    "with_room",
]
