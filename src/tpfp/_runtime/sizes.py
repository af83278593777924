"""The sizes at which the engine changes method. Tests shrink them to force every path."""

# Up to here the rows of a list are ordered by comparing all pairs.
PAIR_ROWS = 320
# Up to here a call spends about as long in Python as in its kernels.
BATCH_ROWS = 8192
# Up to here all rows are sorted at once, in cache. Beyond, they are partitioned first.
CACHE_ROWS = 65_536
# Rows a bucket aims for: two copies and their counts should fit a core's own cache.
BUCKET_ROWS = 16_384
# Unweighted rows are partitioned by vectors where a shuffle moves this many 64-bit words, or half
# as many 32-bit words. Otherwise they are moved one by one.
SPLIT_LANES = 8
# More buckets than this and the scatter's write positions fall out of cache.
MAX_BUCKETS = 1024
# Rows per kernel call. It bounds scratch memory and the wait after Ctrl-C.
BLOCK_ROWS = 262_144
# Rows per call for passes that only stream through memory and so are ten times as quick.
STREAM_ROWS = 524_288
# Rows that make another thread worth its 50-100 us hand-over and its scratch memory.
THREAD_ROWS = 100_000
# The fewest rows that an accumulator buffers before it counts them.
BUFFER_ROWS = 262_144
# The largest hash table in which few distinct scores are counted instead of sorted.
MAX_SLOTS = 65_536
# From this many rows on, only the rarer class is sorted if that has at most one row in so many,
# and few enough rows that their counts stay in cache.
RARE_MIN_ROWS = 4096
RARE_ONE_IN = 200
MAX_PIVOTS = 32_768
# Groups that average fewer rows than this are stacked end to end and counted together.
STACKED_GROUP_ROWS = 4096
# Rows in one such stack.
STACK_ROWS = 32_768
# The largest table of label pairs that is counted densely.
MAX_CELLS = 1 << 20
