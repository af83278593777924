"""tpfp inside other libraries. Import the module you need; each has an extra of the same name."""

from tpfp import _exports

_exports.export(__name__, [])
