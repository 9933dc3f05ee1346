"""What stored things need: tilings as JSON, step rules as text, and the former modules that pickles name."""

import ast
import sys
from dataclasses import asdict
from typing import Any

from fta import step_rules
from fta._rules import Rule, StepRule
from fta._tiles import MovedTiling, Tilings
from fta._tiles.tiling import Tiling

# For each module of today, the former ones whose functions and classes it has.
_FORMER_MODULES = {
    "fta": "_activation _diagnosis _gather _measures _penalty _radial _rescale _schedule _sgd _td",
    "fta._linear.losses": "_losses",
    "fta._tiles": "_layer_support",
}


def keep_former_modules() -> None:
    for home, former in _FORMER_MODULES.items():
        sys.modules.update({f"fta.{name}": sys.modules[home] for name in former.split()})


def tiling_to_json(tiling: Tilings) -> Any:
    """A tiling's settings as a dict, or several tilings' as a list of them."""
    return asdict(tiling) if isinstance(tiling, Tiling) else [asdict(each) for each in tiling]


def tiling_from_json(settings: Any) -> Any:
    """The inverse of `tiling_to_json`."""
    if not isinstance(settings, dict):
        return tuple(map(tiling_from_json, settings))
    return (MovedTiling if "thresholds" in settings else Tiling)(**settings)


def spell_rule(rule: StepRule) -> str | None:
    """A built-in rule as it is typed, such as "substeps(4)". Any other rule is code, which a file does not hold."""
    return repr(rule) if isinstance(rule, Rule) else None


def parse_rule(text: str) -> StepRule:
    """The inverse of `spell_rule`."""
    name, _, argument = text.removesuffix(")").partition("(")
    if name not in step_rules.__all__:
        raise ValueError(f"The saved rule {name!r} is not in fta.step_rules.")
    found = getattr(step_rules, name)
    rule: StepRule = found(ast.literal_eval(argument)) if argument else found
    return rule
