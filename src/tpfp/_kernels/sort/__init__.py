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
    word_of,
)
from tpfp._kernels.sort.order import (
    copy,
    count_distinct,
    load_for,
    rank,
    room_for,
    sort_loaded,
    sort_rows,
)
from tpfp._kernels.sort.partitioning import (
    Partition,
    bucket_ranges,
    gather_bucket,
    partition,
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
    "gather_bucket",
    "key_of",
    "load_for",
    "origin_of",
    "partition",
    "rank",
    "room_for",
    "sample_keys",
    "sort_bucket",
    "sort_loaded",
    "sort_rows",
    "source_of",
    "with_room",
    "word_of",
]
