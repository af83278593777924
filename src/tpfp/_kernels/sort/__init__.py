"""Turn scores into integer keys, and order them."""

from tpfp._kernels.sort.buckets import plan_buckets, sample_keys
from tpfp._kernels.sort.keys import (
    bits_of,
    encoding_of,
    float_bits,
    key_of,
    origin_of,
    word_of,
)
from tpfp._kernels.sort.order import SHORT_RUN, sort_rows, sort_tables, sort_words
from tpfp._kernels.sort.partitioning import Partition, bucket_ranges, gather, partition, piece_of

__all__ = [
    "SHORT_RUN",
    "Partition",
    "bits_of",
    "bucket_ranges",
    "encoding_of",
    "float_bits",
    "gather",
    "key_of",
    "origin_of",
    "partition",
    "piece_of",
    "plan_buckets",
    "sample_keys",
    "sort_rows",
    "sort_tables",
    "sort_words",
    "word_of",
]
