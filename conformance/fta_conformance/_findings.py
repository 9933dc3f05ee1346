"""What a check has to say."""

from dataclasses import dataclass
from unittest import SkipTest

Skip = SkipTest
"""Raised by a check that does not apply. Test runners know it."""


@dataclass(frozen=True)
class Curve:
    """The data for a plot of a finding."""

    x_label: str
    y_label: str
    x: list[float]
    expected: list[float]
    actual: list[float]


@dataclass(frozen=True)
class Finding:
    """A failure or a note. `cause` is a key of `CAUSES`, and the other fields are text for people."""

    message: str
    cause: str | None = None
    input: str | None = None
    expected: str | None = None
    actual: str | None = None
    curve: Curve | None = None

    def lines(self) -> list[tuple[str, str]]:
        cause = self.cause and f"{self.cause}. {CAUSES[self.cause]}"
        parts = {"likely cause": cause, "input": self.input, "expected": self.expected, "actual": self.actual}
        return [(label, text) for label, text in parts.items() if text]

    def __str__(self) -> str:
        return "\n".join([self.message, *(f"{label + ':':14}{text}" for label, text in self.lines())])


class Mismatch(Exception):
    """Ends a check as failed."""

    def __init__(self, finding: Finding) -> None:
        super().__init__(str(finding))
        self.finding = finding


CAUSES = {
    "raises": "The function did not return.",
    "wrong type": "Return an array of the input's framework and dtype, on its device.",
    "wrong shape": "The result does not have the shape that the definition gives.",
    "changed input": "An argument was written to. Avoid in-place operations on it.",
    "tile-major layout": "Unit i, tile j is at j * units + i. It belongs at i * tiles + j.",
    "< for <=": "A tile and its ramps are closed intervals, but here an end is left out.",
    "ramp divided by eta": "The ramp is 1 - d / eta. Equation 4 has 1 - d. If that is meant, pass --ramp continuous.",
    "ramp not divided by eta": "The ramp is the paper's 1 - d. The continuous one is 1 - d / eta.",
    "wrong tile count": "The edges probably come from a floating-point arange, or include the upper bound.",
    "other signature": "The suite passes low, high, tiles and eta. Check a small function that converts them.",
    "extra output": "Beside the right tiles there are more outputs, such as a linear tile. Check it without them.",
    "shifted edges": "Tile j should start at low + j * (high - low) / tiles.",
    "clipped negatives": "Where eta > 1, the ramp 1 - d goes below zero. Here it stops at zero.",
    "no gradient": "The output is cut off from the input, by a detach, a cast or a table.",
    "tie gradient": "The slope is 0 on a tile's edge and ±1 at a ramp's end. clip, maximum and abs differ there.",
    "mixed samples": "A row's output depends on other rows, probably through a reshape or a batch statistic.",
    "rounding": "Rounding changes the last bits, or takes an input across a breakpoint, where the output can jump by "
    "a whole ramp. Compare z with breakpoints that are rounded once.",
    "special values": "NaN should give NaN, and ±inf zeros, in that unit alone and with zero gradient.",
    "not sparse": "More outputs are non-zero than the guarantee allows.",
    "plain step": "The step is alpha * importance whatever q is, so it can pass the target.",
    "another rule": "This is one of the other step rules.",
    "cancellation": "1 - exp(-u) loses its digits for small u. So can expm1, once it is compiled.",
    "division by zero": "At q = 0 the step is its limit, a, and its gradient is finite.",
    "overflow": "An intermediate value overflows, though the result would not.",
    "not divided by q": "The step is 1 - exp(-a q), which still has to be divided by q.",
    "importance outside the rule": "The importance multiplies the step. It belongs inside, as rule(alpha * h, q).",
    "importance ignored": "The importance has no effect.",
    "norm not squared": "q is the direction's length. It should be its square.",
    "factor of two": "The loss is the squared error without its half, so alpha counts twice.",
    "wrong sign": "The weights move away from the target.",
    "missing discount": "The next state's value is not discounted.",
    "rejected q": "q is (x - discount * x_next) · x, which can be negative. It should be direction · direction.",
    "wrong direction": "TD moves along x, and residual gradient along x - discount * x_next.",
}
