"""Settings for `make docs`, which builds these pages into site/ with Sphinx."""

import inspect
import os
from importlib.metadata import version as installed_version

from sphinx.util.inspect import stringify_signature

os.environ.setdefault("KERAS_BACKEND", "jax")  # Reading a docstring needs no TensorFlow.

project = "fuzzy-tiling"
release = installed_version(project)
extensions = [
    "myst_parser",
    "sphinx.ext.autodoc",
    "sphinx.ext.napoleon",
    "sphinx.ext.viewcode",
    "sphinxcontrib.programoutput",
]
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


def skip_tuple_field(app, kind, name, member, skip, options):
    """A named tuple's docstring describes its fields. Their own docstrings give only a position."""
    return True if (member.__doc__ or "").startswith("Alias for field number") else None


def hide_private_parameters(app, kind, name, member, options, signature, returns):
    """Leave them out. A class that cannot be made without one is not made by users, and gets no signature."""
    parameters = inspect.signature(member).parameters.values() if kind == "class" else []
    private = [each for each in parameters if each.name.startswith("_")]
    if not private:
        return None
    if any(each.default is each.empty for each in private):
        return "", None
    public = [each.replace(annotation=each.empty) for each in parameters if each not in private]
    return stringify_signature(inspect.Signature(public)), None


def setup(app):
    app.connect("autodoc-skip-member", skip_tuple_field)
    app.connect("autodoc-process-signature", hide_private_parameters)
