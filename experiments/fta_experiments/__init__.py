"""Both papers' experiments. The commands are `fta-reproduce` and `fta-sweep`; only the names here are public."""

from fta_experiments._control.network import Network
from fta_experiments._thesis.chains import chicken, five_state, random_walk, two_state
from fta_experiments._thesis.learn import learn
from fta_experiments._thesis.problem import Problem

__all__ = ["Network", "Problem", "chicken", "five_state", "learn", "random_walk", "two_state"]
