"""Python runs this as it starts, if a program under `fta-run-tf1` has started it: this folder is on its PYTHONPATH."""

import sys
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from pathlib import Path

sys.path[:] = [entry for entry in sys.path if Path(entry) != Path(__file__).parent]
if (hidden := PathFinder.find_spec("sitecustomize")) and hidden.loader:  # The installation's own file of this name.
    hidden.loader.exec_module(module_from_spec(hidden))
if find_spec("fta_tf1"):  # The program may also start the Python of another environment.
    from fta_tf1._run.hooks import install_as_the_parent_did

    install_as_the_parent_did()
