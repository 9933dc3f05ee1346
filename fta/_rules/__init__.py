"""What a step rule is. The built-in ones are in `fta.step_rules`, and `fta._stored` spells them in files.

base.py has their base class and the check of a user's own. overflow.py has the guards that every step uses against
0 * inf.
"""

from fta._rules.base import Rule, StepRule, a_for_scaled_direction, check_rule, stop_at_gap
from fta._rules.overflow import at_most_largest, finite_beside_zero, product

__all__ = [
    "Rule",
    "StepRule",
    "a_for_scaled_direction",
    "at_most_largest",
    "check_rule",
    "finite_beside_zero",
    "product",
    "stop_at_gap",
]
