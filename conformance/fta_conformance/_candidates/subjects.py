"""The code under test, the library's or a candidate's, as functions of arrays alone.

Equal requests give the same function object, so that a mode compiles it once.
"""

import importlib
from collections.abc import Callable
from functools import cache
from typing import Any

from fta_conformance._candidates.activations import as_activation
from fta_conformance._modes.base import Function
from fta_conformance._reference.activation import Setting
from fta_conformance._reference.updates import NORMALIZED_EPS, SUBSTEPS, TAU, Variant

Candidate = Callable[..., Any] | None


@cache
def library_tiling(setting: Setting) -> Any:
    import fta

    return fta.Tiling(*setting.arguments, ramp=setting.ramp)


@cache
def activation(candidate: Candidate, setting: Setting) -> Function:
    if candidate is not None:
        function = as_activation(candidate).bind(*setting.arguments)
        return lambda z: (function(z),)
    import fta

    tiling = library_tiling(setting)
    return lambda z: (fta.activate(z, tiling),)


def library_rule(name: str) -> Any:
    from fta import step_rules

    made = {"normalized": step_rules.normalized(NORMALIZED_EPS), "substeps": step_rules.substeps(SUBSTEPS)}
    return made.get(name) or getattr(step_rules, name)


@cache
def rules(candidate: Candidate, names: tuple[str, ...]) -> Function:
    functions = [candidate or library_rule(name) for name in names]
    return lambda a, q: tuple(function(a, q) for function in functions)


def _library_update(variant: Variant) -> Callable[..., Any]:
    import fta

    function = getattr(fta, f"{variant.method.replace('-', '_')}_update")
    options = {"rule": library_rule(variant.rule)}
    if variant.method == "sgd":
        options["loss"] = fta.quantile(TAU) if variant.loss == "quantile" else variant.loss
    return lambda *arrays: function(*arrays[:-2], alpha=arrays[-2], importance=arrays[-1], **options)


@cache
def updates(candidate: Candidate, variants: tuple[Variant, ...]) -> Function:
    """The new weights under each variant, from the fields of an `Example`.

    For sparse variants, indices and values for `x` and then for `x_next` follow.
    """
    functions = [(candidate or _library_update(variant), variant.method == "sgd") for variant in variants]
    sparse = importlib.import_module("fta").Sparse if variants[0].sparse else None

    def update(w: Any, x: Any, y: Any, discount: Any, x_next: Any, alpha: Any, importance: Any, *parts: Any) -> Any:
        if sparse is not None:
            x, x_next = sparse(*parts[:2]), sparse(*parts[2:])
        return tuple(
            function(w, x, y, *(() if is_sgd else (discount, x_next)), alpha, importance)
            for function, is_sgd in functions
        )

    return update
