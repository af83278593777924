"""Turn the columns of --bands into groups, as if --by had named a column of their bands."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from tpfp._cli.io.reader import Codebook, ColumnBatch
from tpfp._cli.io.source import ColumnChunk
from tpfp._cli.messages import quoted
from tpfp._cli.options import ColumnKey, Request
from tpfp._inputs.bands import DEFAULT_BANDS, cut
from tpfp._inputs.exact import concatenate


def with_bands(request: Request, batches: Sequence[ColumnBatch], book: Codebook) -> Request:
    """Change the batches, whose rows are cut together. An empty cell is in a band of its own."""
    for column in request.named("bands"):
        having = [batch for batch in batches if column in batch]
        parts = [batch.pop(column) for batch in having]
        values = concatenate([part.values for part in parts])
        missing = np.concatenate([part.missing for part in parts])
        if times := book.times.get(column.name):
            hours = times.grouping(f"column {quoted(column.name)}", np.arange(len(times.names)))
            values = hours.labels[hours.codes][np.where(missing, 0, values).astype(np.intp)]
        names, places = cut(column.name, np.ma.masked_array(values, missing), DEFAULT_BANDS)
        cells = ColumnChunk("", column.name, range(len(names)), pa.array(names, pa.string()))
        codes = book.groups[column.name].codes(cells).take(places)
        each = np.split(codes, np.cumsum([len(part.values) for part in parts]))
        for batch, part, own in zip(having, parts, each, strict=False):
            none = np.zeros_like(part.missing)
            batch[ColumnKey("by", column.name)] = part._replace(values=own, missing=none)
    return replace(request, by=(*request.by, *request.bands), bands=())
