"""Before version 2.4, NumPy took an array of one element for a number, and `session.run` on one row gives such arrays.

That change lies in the array type, where no stand-in reaches. So the program's files are compiled with a call around
`a` in `a[i] = x`, and around `x` in `float(x)` and `int(x)`. Both calls leave anything but a NumPy array alone.
"""

import ast
import builtins
from types import CodeType
from typing import Any

import numpy as np


def compile_leniently(source: bytes, file: str) -> CodeType:
    vars(builtins).update(__lenient_items__=_lenient_items, __as_number__=as_number)
    tree = compile(source, file, "exec", ast.PyCF_ONLY_AST, dont_inherit=True)
    return compile(_AddCalls().visit(tree), file, "exec", dont_inherit=True)


def as_number(value: Any) -> Any:
    return value.flat[0] if isinstance(value, np.ndarray) and value.size == 1 else value


def _lenient_items(container: Any) -> Any:
    return _Items(container) if type(container) is np.ndarray and not container.dtype.hasobject else container


class _Items:
    def __init__(self, array: Any) -> None:
        self._array = array

    def __getitem__(self, index: Any) -> Any:  # For `a[i] += x`.
        return self._array[index]

    def __setitem__(self, index: Any, value: Any) -> None:
        try:
            self._array[index] = value
        except (TypeError, ValueError):
            if (number := as_number(value)) is value:
                raise
            self._array[index] = number


class _AddCalls(ast.NodeTransformer):
    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        self.generic_visit(node)
        if isinstance(node.ctx, ast.Store):
            node.value = _call("__lenient_items__", node.value)
        return node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        match node:
            case ast.Call(func=ast.Name(id="float" | "int"), args=[value]) if not isinstance(value, ast.Starred):
                node.args = [_call("__as_number__", value)]
        return node

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        # Numba compiles a function's bytecode, and could not follow the calls.
        compiled = any(word in ast.unparse(each) for each in node.decorator_list for word in ("jit", "vectorize"))
        return node if compiled else self.generic_visit(node)


def _call(function: str, argument: ast.expr) -> ast.expr:
    name = ast.copy_location(ast.Name(function, ast.Load()), argument)
    return ast.copy_location(ast.Call(name, [argument], []), argument)
