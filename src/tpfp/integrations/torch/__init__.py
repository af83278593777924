"""Accumulators across `torch.distributed` ranks, and as metrics for Lightning and torchmetrics."""

from tpfp import _exports
from tpfp._inputs.messages import needs_extra

with needs_extra("torch"):
    from tpfp.integrations.torch._collection import _Collection as _Collection
    from tpfp.integrations.torch._collection import metric_collection
    from tpfp.integrations.torch._metric import Metric
    from tpfp.integrations.torch._metric import _of_result as _of_result
    from tpfp.integrations.torch._metric import _Shared as _Shared
    from tpfp.integrations.torch._ranks import _Counts as _Counts
    from tpfp.integrations.torch._ranks import all_reduce

__all__ = ["Metric", "all_reduce", "metric_collection"]

_exports.export(__name__, [*__all__, "_Collection", "_Counts", "_of_result"])  # pickles name these
_Shared.__module__ = __name__  # and this, whose methods are too busy to be wrapped
