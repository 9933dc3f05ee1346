"""Step rules and feature names as JSON values, and back."""

import ast
from collections.abc import Callable
from typing import Any, TypeAlias

from fta import step_rules

StepRule: TypeAlias = Callable[[Any, Any], Any]


def spell_rule(rule: StepRule) -> str | None:
    """A built-in rule as it is typed, such as "substeps(4)". Any other rule is code, which a file does not hold."""
    return repr(rule) if type(rule).__module__ == step_rules.__name__ else None


def parse_rule(text: str) -> StepRule:
    name, _, argument = text.removesuffix(")").partition("(")
    found = {each: getattr(step_rules, each) for each in step_rules.__all__}[name]
    rule: StepRule = found(ast.literal_eval(argument)) if argument else found
    return rule


def parse_key(key: Any) -> Any:
    """JSON gives a tuple back as a list."""
    return tuple(map(parse_key, key)) if isinstance(key, list) else key
