"""Sphinx's settings, for `make docs`."""

import tpfp

project = "tpfp"
release = tpfp.__version__
extensions = ["myst_parser", "sphinx.ext.autosummary", "sphinx.ext.napoleon"]
templates_path = ["_templates"]
default_role = "literal"

myst_heading_anchors = 4
autodoc_typehints = "none"  # the docstrings give the types in words
autodoc_member_order = "bysource"
# So that the site builds without them.
autodoc_mock_imports = [
    "dask",
    "lightgbm",
    "polars",
    "pyspark",
    "sklearn",
    "torch",
    "torchmetrics",
    "xgboost",
]
napoleon_custom_sections = [("Attributes", "params_style")]
napoleon_use_param = False  # which would take the words of a type for names to link
napoleon_use_rtype = False

html_theme = "furo"
html_title = f"tpfp {release}"
html_show_copyright = False
html_copy_source = False
