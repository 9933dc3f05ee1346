"""The optimizers' histories as version 0.1.0 stored them."""

from collections.abc import Mapping
from typing import Any

from fta._optimizer.step import History
from fta._optimizer.td_step import TDHistory

FORMER_FIELDS = ("count", "q", "recent_loss", "past_loss")


def from_former_history(former: Mapping[str, Any]) -> list[Any]:
    """The numbers of today's `History` or `TDHistory`, from the named ones of the former.

    The former q had the learning rate in it, so the means of `History` start again.
    """
    zero = former["count"] * 0
    if "recent_loss" not in former:
        return list(TDHistory(zero, former["count"], former["q"]))
    return [zero] * len(History._fields)
