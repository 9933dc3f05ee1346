"""Sliding TD(λ) by its definition, the forward view, which has no trace. Call it under `updates.PRECISE`."""

from collections.abc import Sequence
from decimal import Decimal
from typing import NamedTuple

from fta_conformance._reference.updates import Vector, dot, rule


class Transition(NamedTuple):
    x: Vector
    reward: Decimal
    discount: Decimal
    x_next: Vector
    alpha: Decimal
    lam: Decimal
    rho: Decimal
    importance: Decimal


def _lambda_returns(transitions: Sequence[Transition], bootstraps: Sequence[Decimal]) -> list[Decimal]:
    """Each transition's λ-return, cut off after the last one."""
    returns: list[Decimal] = []
    for k in reversed(range(len(transitions))):
        onward = bootstraps[k]
        if returns:
            onward += transitions[k + 1].lam * transitions[k + 1].rho * (returns[0] - bootstraps[k])
        returns.insert(0, transitions[k].reward + transitions[k].discount * onward)
    return returns


def forward_view(rule_name: str, first: Vector, rates: Vector, transitions: Sequence[Transition]) -> list[Vector]:
    """The weights after each transition: from `first`, one step towards each λ-return known by then."""
    history, bootstraps = [first], []
    for horizon, latest in enumerate(transitions, 1):
        bootstraps.append(dot(history[-1], latest.x_next))
        w = first
        for each, target in zip(transitions, _lambda_returns(transitions[:horizon], bootstraps), strict=False):
            direction = [rate * x for rate, x in zip(rates, each.x, strict=True)]
            size = rule(rule_name, each.alpha * each.importance * each.rho, dot(each.x, direction))
            move = size * (target - dot(w, each.x))
            w = [weight + move * part for weight, part in zip(w, direction, strict=True)]
        history.append(w)
    return history[1:]
