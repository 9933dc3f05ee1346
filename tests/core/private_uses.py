"""Finding where source code uses a private name that is not its own."""

import ast
import importlib
import inspect
import re

_STANDARD = {"_asdict", "_exit", "_field_defaults", "_fields", "_make", "_replace"}  # Documented parts of Python.
_INNER_PACKAGE = re.compile(r"\._|^(keras\.src|numba\.core|tensorflow\.python)\b")
_FRAMEWORK = re.compile(r"(flax|jax|jnp|keras|mx|nn|nnx|numba|optax|tf|torch)\.[\w.]*$")
_OF_FRAMES = {"co_name", "co_qualname"}


def _is_private(name):
    return isinstance(name, str) and re.fullmatch(r"_[A-Za-z]\w*", name) is not None


def _texts(nodes):
    return [each.value for each in nodes if isinstance(each, ast.Constant) and isinstance(each.value, str)]


def _defined(node):
    match node:
        case ast.FunctionDef(name=name) | ast.ClassDef(name=name) | ast.Name(id=name, ctx=ast.Store()):
            return [name]
        case ast.Attribute(value=ast.Name(id="self"), attr=name, ctx=ast.Store()):
            return [name]
        case ast.Import(names=names):
            return [part for each in names if each.name.startswith("fta") for part in each.name.split(".")]
    return []


def _reached(node):
    """The private names that a node may reach, as an attribute or as text."""
    return filter(_is_private, [node.attr] if isinstance(node, ast.Attribute) else _texts([node]))


def _internals(node):
    """Names that are another library's whatever we define: those of its inner packages, and of the stack's frames."""
    match node:
        case ast.ImportFrom(module=module, names=names) if not module.startswith("fta"):
            return [each.name for each in names if _INNER_PACKAGE.search(f"{module}.{each.name}")]
        case ast.Import(names=names):
            paths = [each.name for each in names if not each.name.startswith("fta")]
            return [path.rpartition(".")[2] for path in paths if _INNER_PACKAGE.search(path)]
        case ast.Attribute(attr=name) if _FRAMEWORK.match(path := ast.unparse(node)) and re.search(
            r"\._(?!_\w+__$)", path
        ):
            return [name]
        case ast.Compare(left=ast.Attribute(attr=field), comparators=others) if field in _OF_FRAMES:
            return [part for text in _texts(others) for part in text.split(".")]
        case ast.Match(subject=ast.Attribute(attr="f_locals")):
            return [key for each in ast.walk(node) if isinstance(each, ast.MatchMapping) for key in _texts(each.keys)]
    return []


def in_sources(sources):
    """The private names that these source texts use, and none of them defines."""
    nodes = [node for source in sources for node in ast.walk(ast.parse(source))]
    own = {name for node in nodes for name in _defined(node)} | _STANDARD
    reached = {name for node in nodes for name in _reached(node) if name not in own and not name.startswith("_fta")}
    return reached | {name for node in nodes for name in _internals(node)}


def overridden(module):
    """The private methods of other libraries' classes that a module's classes override."""
    classes = [each for _, each in inspect.getmembers(importlib.import_module(module), inspect.isclass)]
    return {
        name
        for cls in classes
        if cls.__module__ == module
        for base in cls.__mro__[1:]
        if not base.__module__.startswith(("fta", module))
        for name, value in vars(cls).items()
        if _is_private(name) and name in vars(base) and (inspect.isfunction(value) or isinstance(value, property))
    } - _STANDARD
