"""Settings for `make docs`, which builds these pages into site/ with Sphinx."""

import os
from importlib.metadata import version as installed_version

os.environ.setdefault("KERAS_BACKEND", "jax")  # Reading a docstring needs no TensorFlow.

project = "fuzzy-tiling"
release = installed_version(project)
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "sphinxcontrib.programoutput"]
source_suffix = [".md"]
default_role = "literal"

myst_heading_anchors = 4
smartquotes = False  # It would turn the dashes of an option into one.

autodoc_default_options = {"members": True}
autodoc_member_order = "bysource"
autodoc_inherit_docstrings = False
autodoc_preserve_defaults = True
autodoc_typehints = "none"  # Most would read `Any`. The docstrings give shapes instead.
napoleon_use_ivar = True
napoleon_use_rtype = False

html_theme = "furo"
html_title = project
html_show_copyright = html_show_sourcelink = html_copy_source = False
