"""An experiment's settings are a frozen dataclass, whose defaults are the paper's."""

import dataclasses
import math
from collections.abc import Collection, Iterable, Mapping
from typing import Any, TypeVar, get_args, get_origin

from fta._plumbing.arguments import check_choice

T = TypeVar("T")

_KINDS = {int: "a whole number", float: "a finite number", str: "text", bool: "true or false"}
_LARGEST = 10**9


def setting(
    default: T, about: str, *, low: float = 0, high: float = _LARGEST, choices: Collection[object] | None = None
) -> T:
    """A field of the settings. The limits are inclusive, and apply to each item of a tuple."""
    return dataclasses.field(default=default, metadata={"about": about, "limits": (low, high), "choices": choices})


def _checked_item(field: dataclasses.Field[Any], kind: Any, value: Any) -> Any:
    number = isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < math.inf
    if kind in (int, float) and number:
        low, high = field.metadata["limits"]
        if not low <= value <= high:
            raise ValueError(f"{field.name} must be from {low:g} to {high:g}, but got {field.name}={value:g}.")
        value = kind(value) if kind(value) == value else value
    if type(value) is not kind or (kind is float and not number):
        raise ValueError(f"{field.name} must be {_KINDS[kind]}, but got {field.name}={value!r}.")
    if field.metadata["choices"] is not None:
        check_choice(field.name, value, field.metadata["choices"])
    return value


def _item_kind(field: dataclasses.Field[Any]) -> Any:
    return get_args(field.type)[0] if get_origin(field.type) is tuple else field.type


@dataclasses.dataclass(frozen=True)
class Settings:
    """Checks every field against its type and its `setting`."""

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            if get_origin(field.type) is tuple:
                value = tuple(_checked_item(field, _item_kind(field), item) for item in value)
                if not value or len(set(value)) < len(value):
                    raise ValueError(f"{field.name} needs one or more values, all different, but got {spell(value)}.")
            else:
                value = _checked_item(field, field.type, value)
            object.__setattr__(self, field.name, value)


S = TypeVar("S", bound=Settings)


def _read_item(kind: Any, text: str) -> Any:
    """The value that `text` spells, or else the text, which the field's check then refuses."""
    if kind is bool:
        return {"true": True, "false": False}.get(text.lower(), text)
    try:
        return text if kind is str else float(text)
    except ValueError:
        return text


def override(kind: type[S], values: Mapping[str, Any], assignments: Iterable[str]) -> S:
    """Settings from `values`, changed by assignments such as "alphas=0.1,0.2"."""
    fields, changed = {field.name: field for field in dataclasses.fields(kind)}, dict(values)
    for assignment in assignments:
        name, equals, text = (part.strip() for part in assignment.partition("="))
        if not equals or name not in fields:
            raise ValueError(f"Cannot set {assignment!r}. Write NAME=VALUE, where NAME is one of {', '.join(fields)}.")
        item = _item_kind(fields[name])
        several = get_origin(fields[name].type) is tuple
        changed[name] = (
            [_read_item(item, each.strip()) for each in text.split(",")] if several else _read_item(item, text)
        )
    return kind(**changed)


def spell(value: Any) -> str:
    """A value as `override` reads it."""
    if isinstance(value, tuple | list):
        return ",".join(map(spell, value))
    return (
        str(value).lower() if isinstance(value, bool) else f"{value:.12g}" if isinstance(value, float) else str(value)
    )


def describe(settings: Settings) -> list[str]:
    fields = dataclasses.fields(settings)
    return [f"{each.name}={spell(getattr(settings, each.name))}\n    {each.metadata['about']}" for each in fields]
