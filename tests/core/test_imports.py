"""What import-linter's contracts cannot say, for imports anywhere in a file and under TYPE_CHECKING too."""

import ast
import graphlib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PACKAGES = [ROOT / "fta", *[init.parent for init in ROOT.glob("*/fta_*/__init__.py")]]


@pytest.fixture(scope="module")
def imports():
    """For each of the project's modules, the dotted names that it imports."""
    found = {}
    for package in PACKAGES:
        for file in package.rglob("*.py"):
            names = found[
                ".".join(file.relative_to(package.parent).with_suffix("").parts).removesuffix(".__init__")
            ] = set()
            for node in ast.walk(ast.parse(file.read_bytes())):
                if isinstance(node, ast.Import | ast.ImportFrom):
                    prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                    names.update(prefix + each.name for each in node.names)
    return found


def test_no_import_closes_a_circle(imports):
    graph = {
        module: {name if name in imports else name.rpartition(".")[0] for name in names} & imports.keys() - {module}
        for module, names in imports.items()
    }
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) == len(imports) > 100


# Each subject's `__init__.py` lists what other packages may use.
INTERFACES = {
    "fta._arrays",
    "fta._arrays.numba",
    "fta._arrays.private_names",
    "fta._auto_scale",
    "fta._linear",
    "fta._linear.kernels.shared",
    "fta._optimizer",
    "fta._rules",
    "fta._stored",
    "fta._tiles",
}


def test_other_packages_use_the_cores_interfaces_and_the_experiments_only_public_names(imports):
    def is_allowed(package, name):
        is_interface = name.rpartition(".")[0] in INTERFACES and name not in imports
        return name.startswith("fta._plumbing") or (is_interface and package != "fta_experiments")

    def is_private(module, name):
        package, other = module.partition(".")[0], name.partition(".")[0]
        return other.startswith("fta") and other != package and "._" in name and not is_allowed(package, name)

    assert [(module, name) for module, names in imports.items() for name in names if is_private(module, name)] == []
