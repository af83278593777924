"""The exact AUC of 8 million rows on two worker processes."""

import dask.array as da
from distributed import Client

from tpfp.integrations import dask as tpfp_dask

if __name__ == "__main__":
    rng = da.random.default_rng(0)
    y = rng.random(8_000_000, chunks=1_000_000) < 0.3
    score = rng.standard_normal(8_000_000, chunks=1_000_000) + y
    with Client(n_workers=2, threads_per_worker=1, dashboard_address="127.0.0.1:0"):
        print(f"AUC {tpfp_dask.roc_auc_score(y, score):.9f}")
        print(tpfp_dask.confusion(y, score > 0.5))
