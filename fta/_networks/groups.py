"""What the steps for networks share: groups of parameters, their direction, and the refusal of a bad step.

No value is read to decide anything. A step that is refused still runs, on gradients of zero and with every average
told to keep its value.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from fta._arrays import Array, Namespace
from fta._networks.lists import Arrays, Lists

_SQUARES_KEPT, _EPSILON = 0.999, 1e-8  # Adam's usual β₂ and ε.


class Group(NamedTuple):
    """Parameters that share a learning rate, with what is kept about them. Every list has an array for each."""

    gradients: Arrays
    memory: Arrays
    """The average step, or in TD the trace. It starts at 0."""
    squares: Arrays | None
    """The average squared gradient, which starts at 0. With None, every weight has the same scale."""
    count: Array
    """The steps taken so far: one number, or one for each array."""
    rate: Any
    momentum: Any = 0.0


class Heading(NamedTuple):
    """A group's scaled gradient P ⊙ g, as `factor * arrays`, and g · (P ⊙ g). `group` has counted the gradient."""

    group: Group
    arrays: Arrays
    factor: Array
    slope: Array


def one_number(xp: Namespace, name: str, value: Any, like: Array) -> Array:
    number = xp.like(value, like)
    if any(size != 1 for size in xp.static_shape(number)):
        raise ValueError(f"{name} must be one number, but has shape {xp.static_shape(number)}. Pass its mean.")
    return xp.reshape(number, ()) if len(number.shape) else number


def running_mean(xp: Namespace, mean: Array, value: Array, count: Array, span: int) -> Array:
    """The mean with `value` as its `count`-th. After `span` values it begins to forget the oldest."""
    return mean + (value - mean) / xp.minimum(count, xp.like(float(span), count))


def head(lists: Lists, groups: Sequence[Group], wanted: Array, like: Array) -> tuple[list[Heading], Array]:
    """Each group's heading, and whether the step is taken: it is if it is `wanted` and the gradients are finite."""
    xp = lists.xp
    for group in groups:
        if any(xp.kind(each.dtype) not in ("float32", "float64", "bfloat16") for each in group.gradients):
            kinds = sorted({xp.kind(each.dtype) for each in group.gradients})
            raise TypeError(
                f"Parameters must be float32, float64 or bfloat16, but these are {' and '.join(kinds)}. "
                "To compute in float16, keep the parameters in float32 and use mixed precision."
            )
    lengths = [xp.sum(lists.dots(group.gradients, group.gradients, like)) for group in groups]
    taken = wanted & xp.isfinite(sum(lengths[1:], lengths[0]))
    return [_heading(lists, group, length, taken) for group, length in zip(groups, lengths, strict=True)], taken


def _heading(lists: Lists, group: Group, squared_length: Array, taken: Array) -> Heading:
    xp = lists.xp
    one = xp.like(1.0, squared_length)
    gradients = lists.zero_unless(taken, group.gradients)
    count = group.count + xp.cast(taken, group.count.dtype)
    if group.squares is None:
        return Heading(group._replace(count=count), gradients, one, squared_length)

    squares = lists.scale_into(group.squares, xp.where(taken, one * _SQUARES_KEPT, one))
    squares = lists.add_squares_into(squares, 1 - _SQUARES_KEPT, gradients)
    # Adam's P = 1 / (√(v / c) + ε) is √c / (√v + ε√c), which spares a pass over v.
    root = xp.sqrt(1 - (one * _SQUARES_KEPT) ** xp.maximum(xp.like(count, one), one))
    scaled = lists.divide_into(gradients, lists.shift_into(lists.sqrt(squares), root * _EPSILON))
    slope = xp.sum(root * lists.dots(group.gradients, scaled, one))
    return Heading(group._replace(squares=squares, count=count), scaled, root, slope)
